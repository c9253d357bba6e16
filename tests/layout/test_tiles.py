"""Coordinates that are kept as repeats."""

from netloupe.layout import Diagram, Tiles, gather, lay_out


def test_tiles_are_their_patterns_moved():
    tiles = Tiles([[0.0, 1.0], [], [5.0]], [0, 2, 1, 0], [10.0, 20.0, 30.0, 40.0])
    assert list(tiles) == [10.0, 11.0, 25.0, 40.0, 41.0]
    assert (len(tiles), tiles[2], tiles[3:]) == (5, 25.0, [40.0, 41.0])
    assert Tiles.of(tiles) is tiles
    assert Tiles.of([10.0, 11.0, 25.0, 40.0, 41.0]) == tiles


def test_a_longer_chain_of_like_cards_has_no_more_patterns():
    def patterns(count):
        edges = range(count - 1)
        chain = Diagram(widths=[50] * count, heights=[20] * count, sources=edges, targets=range(1, count), values=edges)
        return lay_out(chain).point_ys.patterns

    assert patterns(1000) == patterns(10)


def test_gathering_any_number_of_indices():
    found = [gather("abc", indices) for indices in ([], [2], [2, 0, 2], range(3), range(2))]
    assert found == [(), ("c",), ("c", "a", "c"), ("a", "b", "c"), ("a", "b")]
