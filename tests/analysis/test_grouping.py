import random
from graphlib import TopologicalSorter

import pytest

from netloupe.analysis.grouping import NO_GROUP, group_graph
from netloupe.catalog import Operator
from netloupe.model import Graph, Node, Value


class Net:
    def __init__(self):
        self.nodes = []

    def add(self, kind, *inputs, name=None, **options):
        name = f"{kind}_{len(self.nodes)}" if name is None else name
        output = Value(name)
        self.nodes.append(Node(name, kind, Operator(name=kind, kind=kind), inputs, [output], **options))
        return output

    def chain(self, value, *names):
        for name in names:
            value = self.add("convolution", value, name=name)
        return value

    def residual(self, value, kernel=3):
        branch = self.add("convolution", value, attributes={"kernel": kernel})
        return self.add("relu", self.add("add", self.add("convolution", self.add("relu", branch)), value))

    def grouping(self):
        return group_graph(Graph("net", self.nodes))


def contents(grouping):
    """Each group's id, and the names of its layers."""
    nodes = grouping.graph.nodes
    pairs = zip(grouping.groups, grouping.members, strict=True)
    return {group.id: [nodes[node].name for node in members] for group, members in pairs}


def cards(grouping):
    """The names of what the first view shows."""
    covers = grouping.covers(grouping.default_folded)
    shown = {(cover, None if cover != NO_GROUP else node): None for node, cover in enumerate(covers)}
    return [grouping.groups[group].name if node is None else grouping.graph.nodes[node].op for group, node in shown]


def named_chain(*names):
    net = Net()
    net.chain(net.add("input"), *names)
    return net.grouping()


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["/a/b/x", "/a/b/y", "/a/z", "last"], ["a", "a/b"]),
        (["a/b/c/x", "a/b/c/y", "last"], ["a/b/c"]),
        (["layers.0.up", "layers.0.down", "layers.1.up", "layers.1.down"], ["layers.0", "layers.1"]),
        (["res2a_branch2a", "res2a_branch2b", "res2a", "last"], ["res2a"]),
        (["block_1_expand", "block_1_project", "block_2_expand"], ["block_1"]),
        (["stage1_unit1_conv1", "stage1_unit1_bn", "stage1_unit2_conv1", "last"], ["stage1", "stage1/unit1"]),
        (["conv_1", "conv_2", "conv_3", "input.1", "input.4", "", ""], []),
        (["torch.cat_1", "torch.add_2", "last"], []),
        (["all/x", "all/y"], []),
        (["a/x;b/y", "a/z", "last"], ["a"]),
    ],
)
def test_scopes_come_from_names(names, expected):
    assert [group.id for group in named_chain(*names).groups] == expected


def test_containers_win_over_names():
    net = Net()
    value = net.add("input")
    for name, scope in [("a/x", ("one",)), ("b/x", ("one",)), ("b/y", ())]:
        value = net.add("relu", value, name=name, scope=scope)
    assert contents(net.grouping()) == {"one": ["a/x", "b/x"]}


def test_a_nameless_layer_inside_a_scope_joins_it():
    assert contents(named_chain("a/x", "relu", "a/y", "last")) == {"a": ["a/x", "relu", "a/y"]}


def test_a_scope_that_is_used_twice_is_cut_in_two():
    names = [f"{scope}/{step}" for scope in "aba" for step in "uvwxyz"]
    assert [(group.id, group.size) for group in named_chain(*names).groups] == [("a", 6), ("b", 6), ("a#2", 6)]


def test_interleaved_scopes_stay_whole():
    net = Net()
    left = right = net.add("input")
    for step in "xyz":
        left, right = net.chain(left, f"a/{step}"), net.chain(right, f"b/{step}")
    assert contents(net.grouping()) == {"a": ["a/x", "a/y", "a/z"], "b": ["b/x", "b/y", "b/z"]}


def test_constants_forks_and_in_place_layers_go_with_their_neighbours():
    net = Net()
    own = net.add("cast", net.add("constant", name="b/own"), name="cast")
    common = net.add("constant", name="a/common")
    value = net.add("add", net.chain(net.add("input", name="a/in"), "a/x"), own, common, name="a/y")
    value = net.add("fork", net.add("relu", value, name="relu", in_place=True), name="fork")
    net.add("add", value, common, name="last")
    assert contents(net.grouping()) == {"a": ["b/own", "cast", "a/x", "a/y", "relu", "fork"]}


def resnet(blocks):
    net = Net()
    value = net.add("convolution", net.add("input"))
    for block in range(blocks):
        value = net.residual(value, kernel=1 if block == 0 else 3)
    net.add("softmax", value)
    return net.grouping()


def test_residual_blocks_are_found_in_the_wiring():
    grouping = resnet(16)
    assert [(group.name, group.size) for group in grouping.groups] == [
        ("residual block × 16", 80),
        *((f"residual block {n}", 5) for n in range(1, 17)),
    ]
    assert grouping.copy_counts == [1, 1, *[15] * 15]
    assert not grouping.default_folded


def test_a_big_graph_opens_on_its_blocks():
    assert cards(resnet(80)) == ["input", "convolution", *(f"residual block {n}" for n in range(1, 81)), "softmax"]


def test_a_very_long_run_is_divided():
    parts = [f"residual block {n + 1:,}–{n + 100:,}" for n in range(0, 2000, 100)]
    assert cards(resnet(2000)) == ["input", "convolution", *parts, "softmax"]


def test_a_repetition_without_forks_starts_at_its_convolution():
    net = Net()
    value = net.add("relu", net.add("input"))
    for _ in range(5):
        value = net.add("relu", net.add("batch_norm", net.add("convolution", value)))
    grouping = net.grouping()
    assert grouping.groups[0].name == "block × 5"
    assert [grouping.graph.nodes[node].op for node in grouping.members[1]] == ["convolution", "batch_norm", "relu"]


def test_a_shared_mask_does_not_hide_the_layers_of_a_transformer():
    net = Net()
    value, mask = net.add("input"), net.add("input")
    for _ in range(60):
        value = net.add("add", value, net.add("attention", net.add("layer_norm", value), mask))
        value = net.add("add", value, net.add("dense", net.add("layer_norm", value)))
    assert cards(net.grouping()) == ["input", "input", *(f"transformer block {n}" for n in range(1, 61))]


def test_modules_without_edges_make_a_tree():
    parts = ["attn.q", "attn.k", "attn.v", "mlp.up", "mlp.down", "norm"]
    names = ["model.embed", *(f"model.layers.{layer}.{part}" for layer in range(12) for part in parts), "head"]
    grouping = group_graph(Graph("weights", [Node(name, "Module", None) for name in names]))
    assert cards(grouping) == ["Module", *(f"layers.{layer}" for layer in range(12)), "Module"]
    assert contents(grouping)["model/layers.3/mlp"] == ["model.layers.3.mlp.up", "model.layers.3.mlp.down"]


def test_only_groups_that_few_lines_cross_are_tidy():
    net = Net()
    first = net.chain(net.add("input"), "tidy/x", "tidy/y", "leaky/x")
    net.add("add", first, net.chain(first, "leaky/y"))
    grouping = net.grouping()
    assert [grouping.gets_frame(grouping.index_of[id]) for id in ("tidy", "leaky")] == [True, False]


def test_in_a_busy_graph_the_smallest_and_biggest_groups_are_not_tidy():
    sizes = {"tiny": 2, "fair": 6, "most": 30}
    grouping = named_chain(*(f"{scope}/x{step}" for scope, size in sizes.items() for step in range(size)))
    assert [grouping.gets_frame(grouping.index_of[id]) for id in sizes] == [False, True, False]


def test_signatures_tell_wirings_apart():
    net = Net()
    value = net.add("input")
    for scope, skips in [("a", True), ("b", False), ("c", True)]:
        first = net.chain(value, f"{scope}/x")
        second = net.chain(first, f"{scope}/y")
        value = net.add("add", first if skips else second, second, name=f"{scope}/z")
    assert net.grouping().copy_counts == [2, 1, 2]


def test_odd_graphs_are_no_obstacle():
    assert group_graph(Graph("empty", [])).default_folded == frozenset()
    assert len(named_chain("x/" * 5000 + "a", "x/" * 5000 + "b", "_" * 100_000, "1" * 100_000).groups) == 1
    loop, back = Value("loop"), Value("back")
    nodes = [Node("a/x", "X", None, [back], [loop]), Node("a/y", "X", None, [loop], [back]), Node("z", "X", None)]
    assert contents(group_graph(Graph("cycle", nodes))) == {"a": ["a/x", "a/y"]}


@pytest.mark.parametrize("seed", range(60))
def test_no_folding_makes_a_cycle(seed):
    rng = random.Random(seed)
    net = Net()
    values, scope = [net.add("input")], ""
    for _ in range(150):
        if seed % 3 and rng.random() < 0.3:
            scope = "/".join(rng.choices("abc", k=rng.randrange(4)))
        kind = rng.choice(["relu", "relu", "add", "add", "fork", "constant", "input"])
        inputs = rng.choices(values[-4:], k={"add": 2, "constant": 0, "input": 0}.get(kind, 1))
        values.append(net.add(kind, *inputs, name=f"{scope}/{kind}", in_place=rng.random() < 0.1))
    grouping = net.grouping()
    assert len(grouping.index_of) == len(grouping.groups) > 0
    assert [group.size for group in grouping.groups] == [len(members) for members in grouping.members]
    for _ in range(5):
        covers = grouping.covers({index for index in range(len(grouping.groups)) if rng.random() < 0.5})
        card = [node if cover == NO_GROUP else f"group {cover}" for node, cover in enumerate(covers)]
        sorter = TopologicalSorter()
        for node in net.nodes:
            sorter.add(card[node.index], *{card[value.producer.index] for value in node.inputs} - {card[node.index]})
        sorter.prepare()
