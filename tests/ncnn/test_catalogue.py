import json

import pytest

from netloupe.formats.ncnn import FORMAT
from netloupe.formats.ncnn.formulas import FormulaError, NoValueError, evaluate
from netloupe.formats.ncnn.lower import SEMANTICS

CATALOG = FORMAT.catalog()

# The deliberate corrections of the reference catalogue, as docs/catalogues.md lists them.
NAMES = {17: "Log", 19: "MemoryData", 25: "Reduction"}
NO_LAYERS = {"ReLU6"}
CATEGORIES = {"SPP": "Pool", "Crop": "Tensor", "Scale": "Normalization"}
RENAMED = {"pad_w": "pad_left", "pad_h": "pad_top", **{f"varainces{i}": f"variances_{i}" for i in range(4)}}
NO_ATTRIBUTES = {
    ("Convolution", "group"),
    ("Deconvolution", "group"),
    ("Deconvolution", "int8_scale_term"),
    ("DeconvolutionDepthWise", "int8_scale_term"),
}
COPIED = {"kernel_h", "dilation_h", "stride_h", "pad_top", "pad_right", "pad_bottom"}
DEFAULTS = {
    "group": 1,
    "activation_params": [],
    "variances_0": 0.1,
    "variances_1": 0.1,
    "variances_2": 0.2,
    "variances_3": 0.2,
}
INPUTS = {"YoloDetectionOutput": [("features", True)], "Yolov3DetectionOutput": [("features", True)]}


def test_every_layer_type_is_described():
    assert sorted(operator.id for operator in CATALOG) == list(range(110))
    for operator in CATALOG:
        assert operator.summary
        assert "Custom" not in (operator.category, operator.kind.title())
        assert operator.rule in SEMANTICS.lowerings or operator.kind == "input"


def test_the_reference_catalogue_is_covered(shared):
    entries = json.loads((shared / "catalogs/ncnn.json").read_text(encoding="utf-8"))
    assert len(entries) == 68
    for entry in entries:
        if entry["name"] in NO_LAYERS:
            assert CATALOG.get(entry["name"]) is None
            continue
        given = entry["schema"]
        ours = CATALOG.by_id(given["operator"])
        assert ours.name == NAMES.get(ours.id, entry["name"])
        assert ours.category == CATEGORIES.get(ours.name, given.get("category", ours.category))
        for side, corrections in (("inputs", INPUTS), ("outputs", {})):
            if ports := [(port["name"], "option" in port) for port in given.get(side, ())]:
                assert [(port.name, port.variadic) for port in getattr(ours, side)] == corrections.get(ours.name, ports)
        for position, attribute in enumerate(given.get("attributes", ())):
            known = ours.attribute_by_id.get(int(attribute.get("id", position)))
            if (ours.name, attribute["name"]) in NO_ATTRIBUTES:
                assert known is None
                continue
            assert known.name == RENAMED.get(attribute["name"], attribute["name"])
            assert known.hidden or attribute.get("visible", True)
            assert bool(known.default_from) == (known.name in COPIED)
            assert known.default_from or known.default == DEFAULTS.get(known.name, attribute.get("default", []))


@pytest.mark.parametrize(
    ("formula", "value"),
    [("(a + 1) * 2 // 3", 5), ("2 if a == 7 else 1", 2), ("a in (1, 7) and not a > 9", True), ("32 << a % 5", 128)],
)
def test_formulas(formula, value):
    assert evaluate(formula, {"a": 7}.get) == value


@pytest.mark.parametrize(
    "formula", ["__import__('os')", "a.real", "'a' * 9", "[a][0]", "9 ** 9", "lambda: 1", "a +", "-" * 5000 + "1"]
)
def test_nothing_but_arithmetic_is_a_formula(formula):
    with pytest.raises(FormulaError):
        evaluate(formula, {"a": 7}.get)


@pytest.mark.parametrize("formula", ["1 // 0", "1 << 99999999999", "4294967296 * 4294967296"])
def test_formulas_without_a_value(formula):
    with pytest.raises(NoValueError):
        evaluate(formula, {}.get)
