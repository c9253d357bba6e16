import json

import netloupe
from netloupe.formats.acuity import FORMAT
from netloupe.inference.common import COMMON_RULES
from tests.acuity.builders import graph_file

CORRECTIONS = {
    ("input", "inputs"),
    ("variable", "inputs"),
    ("variable", "category"),
    ("lstm", "time_major"),
    ("deconvolution1d", "dilation"),
    ("deconvolution_op", "pad"),
}


def differences(entry, operator):
    if entry.get("category", operator.category) != operator.category:
        yield "category"
    for key, ours in (("inputs", operator.inputs), ("outputs", operator.outputs), ("constants", operator.weights)):
        if entry.get(key) and [item["name"] for item in entry[key]] != [item.name for item in ours]:
            yield key
    for attribute in entry.get("attributes", ()):
        ours = operator.attribute_by_name.get(attribute["name"])
        if ours is None or ours.default != attribute.get("default"):
            yield attribute["name"]


def test_every_reference_entry_has_its_counterpart(shared):
    reference, catalog = json.loads((shared / "catalogs/acuity.json").read_bytes()), FORMAT.catalog()
    assert len(reference) == 237
    found = {(entry["name"], what) for entry in reference for what in differences(entry, catalog.get(entry["name"]))}
    assert found == CORRECTIONS


def test_every_operator_of_real_files_is_known(shared):
    used = [
        op for op, facts in json.loads((shared / "formats/acuity-ops.json").read_bytes()).items() if facts["layers"]
    ]
    assert [op for op in used if FORMAT.catalog().get(op) is None] == []


def test_entries_are_complete_and_rules_are_used():
    operators = list(FORMAT.catalog())
    assert all(operator.summary.endswith(".") for operator in operators)
    assert {operator.name for operator in operators if operator.kind == "custom"} == {"customlayer", "subgraph"}
    own = netloupe.load(graph_file({})).semantics.lowerings
    assert set(own) <= {operator.rule for operator in operators} <= {"", *own, *COMMON_RULES}
