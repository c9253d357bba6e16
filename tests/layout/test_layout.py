import random

import pytest
from msgspec.structs import replace

from netloupe.layout import NO_GROUP, SEVERAL, Diagram, Group, lay_out
from tests.layout.diagrams import grid, nested_skips, plain, random_diagram, residual_edges
from tests.layout.promises import assert_sound


def sound(diagram):
    geometry = lay_out(diagram)
    assert_sound(diagram, geometry)
    return geometry


@pytest.mark.parametrize("groups", [False, True], ids=["flat", "grouped"])
@pytest.mark.parametrize("cycles", [False, True], ids=["acyclic", "cyclic"])
@pytest.mark.parametrize("seed", range(40))
def test_random_diagrams_are_sound_and_repeatable(seed, cycles, groups):
    geometry = sound(random_diagram(seed, cycles=cycles, groups=groups))
    assert lay_out(random_diagram(seed, cycles=cycles, groups=groups)) == geometry


def test_the_checks_notice_a_card_on_a_line():
    diagram = plain(3, [(0, 1)])
    geometry = lay_out(diagram)
    gap = replace(diagram, widths=[80, 80, 2], heights=[24, 24, 2])
    geometry.card_xs[2], geometry.card_ys[2] = geometry.point_xs[0] - 1, geometry.point_ys[0] + 4
    with pytest.raises(AssertionError, match="crosses"):
        assert_sound(gap, geometry)


def test_an_empty_diagram_has_no_size():
    geometry = sound(Diagram(widths=[], heights=[]))
    assert (geometry.width, geometry.height) == (0, 0)


def test_a_grid_needs_no_stubs():
    assert not sound(grid(16)).stubs


def test_only_the_longest_of_many_nested_skips_are_lifted():
    diagram = nested_skips(300)
    lifted = {stub.route for stub in sound(diagram).stubs if not stub.outgoing}
    spans = [target - source for source, target in zip(diagram.sources, diagram.targets, strict=True)]
    assert min(spans[edge] for edge in lifted) > max(s for edge, s in enumerate(spans) if edge not in lifted) > 50


@pytest.mark.parametrize("grouped", [False, True])
def test_a_tangle_is_kept_within_its_budget(grouped):
    rng = random.Random(1)
    diagram = plain(500, [(rng.randrange(card), card) for card in range(1, 500)] + residual_edges(166))
    if grouped:
        homes = [0 if 20 < card < 480 else NO_GROUP for card in range(500)]
        diagram = replace(diagram, groups=[Group(NO_GROUP, 50)], card_groups=homes)
    assert 0 < len(sound(diagram).stubs) < len(diagram.sources)


def test_the_main_path_is_straight_whatever_the_widths():
    diagram = plain(31, residual_edges(10))
    diagram = replace(diagram, widths=[40 + 7 * card for card in range(31)])
    geometry = sound(diagram)
    assert len({x + width / 2 for x, width in zip(geometry.card_xs, diagram.widths, strict=True)}) == 1
    assert geometry.card_ys == sorted(geometry.card_ys)


def test_the_main_path_is_straight_through_frames():
    homes = [NO_GROUP] + [block for block in range(4) for _ in range(3)]
    diagram = plain(13, residual_edges(4), groups=[Group(NO_GROUP, 150)] * 4, card_groups=homes)
    assert len(set(sound(diagram).card_xs)) == 1


def test_the_main_path_is_straight_where_it_leaves_a_frame_early():
    chain = [(card, card + 1) for card in range(5)]
    homes = [NO_GROUP, 0, NO_GROUP, NO_GROUP, NO_GROUP, NO_GROUP, 0, 0]
    diagram = plain(8, [*chain, (1, 6), (6, 7), (7, 5)], groups=[Group(NO_GROUP, 40)], card_groups=homes)
    assert len({round(x, 3) for x in sound(diagram).card_xs[:6]}) == 1


def test_readers_of_one_value_share_its_trunk():
    chain = [(card, card + 1) for card in range(1, 9)]
    geometry = sound(plain(10, [(0, 1), *chain, (0, 5), (0, 9)]))
    assert geometry.points(9)[:2] == geometry.points(10)[:2]


def test_branches_keep_the_order_of_their_ports():
    geometry = sound(plain(5, [(0, 1), (0, 2), (0, 3), (2, 4), (3, 4), (1, 4)]))
    assert geometry.card_xs[2] < geometry.card_xs[3] < geometry.card_xs[1]


def test_a_side_input_sits_just_above_its_reader():
    geometry = sound(plain(11, [(card, card + 1) for card in range(1, 10)] + [(0, 8)]))
    assert geometry.card_ys[0] == geometry.card_ys[7]


def test_a_side_output_sits_just_below_its_producer():
    geometry = sound(plain(11, [(card, card + 1) for card in range(9)] + [(2, 10)]))
    assert geometry.card_ys[10] == geometry.card_ys[3]


@pytest.mark.parametrize("ends", [[(9, 20), (19, 20)], [(20, 0), (20, 10)]], ids=["towers", "heads"])
def test_long_branches_run_side_by_side(ends):
    geometry = sound(plain(21, [(card, card + 1) for card in range(19) if card != 9] + ends))
    assert geometry.card_ys[:10] == geometry.card_ys[10:20]


def test_a_mask_is_drawn_to_its_first_reader_and_named_at_the_others():
    readers = range(10, 200, 20)
    diagram = plain(201, [(card, card + 1) for card in range(1, 200)] + [(0, card) for card in readers])
    stubs = sound(diagram).stubs
    assert [diagram.targets[stub.route] for stub in stubs if not stub.outgoing] == list(readers[1:])
    assert sum(stub.outgoing for stub in stubs) == 1


def test_a_cache_with_a_value_for_each_block_gets_one_outgoing_stub():
    diagram = plain(21, [(card, card + 1) for card in range(1, 20)] + [(0, card) for card in range(1, 21)])
    diagram = replace(diagram, values=range(39), label_widths=[50] * 39)
    assert [(stub.value, len(stub.edges)) for stub in sound(diagram).stubs if stub.outgoing] == [(SEVERAL, 19)]


def test_a_dense_block_keeps_all_its_lines():
    edges = [(card, card + 1) for card in range(120)]
    edges += [(earlier, join) for join in range(5, 121, 5) for earlier in range(4, join - 1, 5)]
    assert not sound(plain(121, edges)).stubs


def test_a_cycle_has_one_arrow_against_the_flow():
    geometry = sound(plain(4, [(0, 1), (1, 2), (2, 3), (3, 1)]))
    arrows = [geometry.arrow(edge) for edge in range(4)]
    assert [tip[1] > base[1] for base, tip in arrows] == [True, True, True, False]


def test_a_loop_is_shown_by_stubs():
    assert [stub.outgoing for stub in sound(plain(1, [(0, 0)])).stubs] == [False, True]


def test_cards_without_edges_fill_a_page_in_reading_order():
    geometry = sound(plain(300, []))
    assert 1 < geometry.width / geometry.height < 2
    corners = list(zip(geometry.card_ys, geometry.card_xs, strict=True))
    assert corners == sorted(corners)


def test_flowing_right_keeps_sizes_upright():
    geometry = sound(plain(5, [(card, card + 1) for card in range(4)], direction="right"))
    assert len(set(geometry.card_ys)) == 1
    assert geometry.card_xs[1] - geometry.card_xs[0] > 80 + 50


def test_depth_is_no_obstacle():
    assert lay_out(plain(30_001, residual_edges(10_000))).height > 30_000 * 24
    groups = [Group(parent, 20) for parent in range(NO_GROUP, 1500)]
    assert len(lay_out(plain(2, [(0, 1)], groups=groups, card_groups=[NO_GROUP, 1500])).frames) == 1501
