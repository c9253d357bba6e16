import json

import netloupe
from netloupe.formats.caffe import FORMAT
from netloupe.formats.caffe.catalog import OperatorExtra
from netloupe.formats.caffe.lower import semantics
from netloupe.formats.caffe.lower.phase import Phase
from netloupe.formats.caffe.schema import message_spec
from netloupe.inference.lowering import find_lowering
from tests.caffe.builders import NET, problems

CATALOG = FORMAT.catalog()

# Each of these is in the table of docs/catalogues.md.
RENAMED = {"ContrastiveLossParameter": "ContrastiveLoss"}
CATEGORIES = {"SoftmaxLoss": "Loss", "SoftmaxWithLoss": "Loss", "Crop": "Tensor"}
WEIGHT_NAMES = {"filter": "weight", "weights": "weight"}
WRONG_INPUTS = {("BatchNorm", "gamma"), ("BatchNorm", "beta"), ("LSTM", "weight"), ("Crop", "size")}
DEFAULTS = {("LRN", "alpha"): 1.0, ("Deconvolution", "pad"): [0], ("Deconvolution", "stride"): [1]}
DEFAULTS |= {(name, "dilation"): [1] for name in ("Convolution", "Deconvolution")}


def test_every_entry_of_the_reference_catalogue_has_its_counterpart(shared):
    entries = json.loads((shared / "catalogs/caffe.json").read_text(encoding="utf-8"))
    assert len(entries) == 38
    for entry in entries:
        name, given = entry["name"], entry["schema"]
        ours = CATALOG.get(RENAMED.get(name, name))
        assert ours.category == CATEGORIES.get(name, given.get("category", ours.category))
        inputs = {WEIGHT_NAMES.get(port["name"], port["name"]) for port in given.get("inputs", ())}
        assert {(name, port) for port in inputs - {p.name for p in (*ours.inputs, *ours.weights)}} <= WRONG_INPUTS
        assert {port["name"] for port in given.get("outputs", ())} <= {port.name for port in ours.outputs}
        for attribute in given.get("attributes", ()):
            own = ours.attribute_by_name[attribute["name"]]
            assert own.hidden == (attribute.get("visible") is False)
            if "default" in attribute:
                default = DEFAULTS.get((name, own.name), own.label(attribute["default"]) or attribute["default"])
                assert own.default == (None if default == [] else default), (name, own.name)


def test_the_reference_catalogue_as_a_users_own_changes_no_figure(shared):
    model = netloupe.load(NET.encode(), catalogs=[shared / "catalogs/caffe.json"])
    assert (model.parameters, model.macs, problems(model)) == (186, 3960, [])


def test_every_operator_has_a_summary_and_a_rule():
    rules = semantics(Phase())
    assert [op.name for op in CATALOG if not op.summary or find_lowering(op.rule, rules) is None] == []


def test_every_stock_field_of_an_operators_blocks_is_one_of_its_attributes():
    blocks = message_spec("V1Layer").by_name | message_spec("Layer").by_name
    for operator in CATALOG:
        for block in OperatorExtra.of(operator).blocks:
            stock = {name for name, field in message_spec(blocks[block].type).by_name.items() if not field.fork}
            assert stock <= operator.attribute_by_name.keys(), (operator.name, block)


def test_a_user_can_describe_a_forks_layer():
    entry = {"name": "Warp", "kind": "warp", "rule": "same", "attributes": [{"name": "gain", "default": 2}]}
    text = NET + 'layer { name: "w" type: "Warp" bottom: "prob" top: "w" warp_param { gain: 3 } }'
    model = netloupe.load(text.encode(), catalogs=[json.dumps({"version": 1, "operators": [entry]}).encode()])
    assert (model.graph.outputs[0].shape, model.graph.nodes[-1].get("gain"), problems(model)) == ((1, 2), 3, [])
