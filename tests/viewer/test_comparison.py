"""The rows and figures that the panes of a diff are given."""

import json
import math
from dataclasses import replace

import pytest

import netloupe
from netloupe import advice
from netloupe.analysis.diff import Change, Diff, Match
from netloupe.analysis.diff.pairs import ValuePair
from netloupe.viewer.comparison import Comparison
from netloupe.viewer.session import Session
from tests.viewer.measured import accuracy, matched, spoiled, twins
from tests.viewer.panel_nets import write_branching

CHANGE = Change("attribute", "stride", "1", "2")


def ask(models, result, request="comparison", **params):
    return json.loads(Session(comparison=Comparison(*models, result)).reply(request, params))


def test_a_reason_names_no_folder_and_no_option(tmp_path):
    models = twins(tmp_path, 1)
    reason = f"{tmp_path / 'b.param'} has no weights. {advice.NAME_WEIGHTS}"
    result = matched(*models, **{"block0/conv": {"uncompared": reason}})
    assert ask(models, result, "match", row=2)["uncompared"] == "b.param has no weights. Open the weight file too."


def test_matches_without_layers_are_named_by_their_values_and_lie_at_the_ends(tmp_path):
    models = twins(tmp_path, 1)
    first, last = (
        Match([], [], [CHANGE], outputs=[ValuePair(*(getattr(model.graph, ends)[0] for model in models))])
        for ends in ("inputs", "outputs")
    )
    overview = ask(models, Diff([last, *matched(*models).matches, first], [], [], first=last))
    assert [row["names"][0] for row in overview["rows"]][::3] == ["x0", "block0/conv", "x1"]
    assert overview["first"] == overview["opening"] == 6


def test_layers_of_a_subgraph_that_only_the_right_has_follow_the_main_graph(tmp_path):
    models = [netloupe.load(write_branching(tmp_path)) for _ in range(2)]
    body = models[1].graph.nodes[0].subgraphs["then_branch"]
    result = Diff([*matched(*models).matches, Match([], body.nodes, uncompared="it has no counterpart")], [], [])
    rows = ask(models, result)["rows"]
    assert [(row["verdict"], row["ops"]) for row in rows] == [("same", ["If", "If"]), ("unchecked", ["", "Relu"])]


@pytest.mark.parametrize(("is_suspect", "name"), [(True, "block1/conv"), (False, "data")])
def test_the_panes_open_on_a_loss_that_storage_explains_only_if_nothing_differs(tmp_path, is_suspect, name):
    models = twins(tmp_path, 2)
    loss = {"accuracy": accuracy(30.0, 30.0, is_suspect=is_suspect)}
    result = matched(*models, **{"data": {"changes": [CHANGE]}, "block1/conv": loss})
    run = replace(spoiled(*models, 1).run, ranking=[result.matches[6]])
    overview = ask(models, replace(result, first=result.matches[0], run=run))
    assert overview["rows"][overview["opening"]]["names"][0] == name


@pytest.mark.parametrize(("alone", "clean"), [(25.0, 40), (64.0, 70), (135.0, 120), (math.inf, 40), (-math.inf, 40)])
def test_the_coldest_colour_is_for_what_layers_usually_reach(tmp_path, alone, clean):
    models = twins(tmp_path, 1)
    result = matched(*models, **{"block0/conv": {"accuracy": accuracy(alone, alone)}})
    overview = ask(models, replace(result, run=replace(spoiled(*models, 0).run, ranking=[])))
    assert overview["run"]["cleanSnr"] == clean
    assert float(overview["rows"][2]["ratios"]["alone"]) == alone
