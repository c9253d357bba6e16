import json
from pathlib import Path

import pytest

import netloupe
from netloupe.catalog import Operator
from netloupe.catalog.user import with_user_catalogs
from netloupe.formats.caffe import catalog as caffe
from netloupe.formats.coreml import catalog as coreml
from netloupe.formats.ncnn import catalog as ncnn
from netloupe.formats.registry import installed_formats
from netloupe.storage import BytesSource

BUILTIN = {format.name: format.catalog() for format in installed_formats() if format.catalog}
FORMATS = Path(netloupe.formats.__file__).parent
FILES = {
    **{path: BUILTIN[path.parent.name] for path in FORMATS.glob("*/operators.json")},
    **{path: BUILTIN[path.parents[1].name] for path in FORMATS.glob("*/*/operators.json")},
    **{path: BUILTIN[path.parents[1].name] for path in FORMATS.glob("*/operators/*.json")},
    FORMATS / "coreml" / "operators.json": coreml.own_catalog(),
}
"""Each with the catalogue that declares its extras."""


def file(*operators, format=""):
    return BytesSource("mine.json", json.dumps({"version": 1, "format": format, "operators": operators}).encode())


def laid_over(name, *operators, format=""):
    return with_user_catalogs(BUILTIN[name], [file(*operators, format=format)])


@pytest.mark.parametrize("path", sorted(FILES), ids=lambda path: str(path.relative_to(FORMATS)))
def test_every_key_of_a_builtin_extra_is_declared(path):
    """Unknown keys are passed over, so nothing else would show a misspelt one."""
    data, types = json.loads(path.read_bytes()), FILES[path].extras
    operators = data["operators"]
    shared = [*data.get("attribute_sets", {}).values(), data.get("common_attributes", ())]
    attributes = [entry for group in (*shared, *(op.get("attributes", ()) for op in operators)) for entry in group]
    weights = [weight for op in operators for weight in op.get("weights", ())]
    for entries, form in zip((operators, weights, attributes), types, strict=True):
        assert {key for entry in entries for key in entry.get("extra", ())} <= set(form.__struct_encode_fields__)


@pytest.mark.parametrize(
    ("stated", "tops"), [({"tops": "shapes"}, "shapes"), ({"tops": ""}, ""), ({"tops": None}, ""), ({"x": 1}, "images")]
)
def test_stated_keys_are_laid_over_the_builtin_ones(stated, tops):
    operator = laid_over("caffe", {"name": "Data", "extra": stated}).get("Data")
    assert caffe.OperatorExtra.of(operator) == caffe.OperatorExtra(("data_param", "transform_param"), tops)


def test_an_entry_without_an_extra_has_the_defaults():
    assert ncnn.OperatorExtra.of(Operator("Gain")) == ncnn.OperatorExtra.of(None) == ncnn.OperatorExtra()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"extra": []}, "its extra must be an object"),
        ({"extra": {"derived": 3}}, "its extra .*derived"),
        ({"weights": [{"name": "gain", "extra": {"shape": "channels"}}]}, "weight gain: its extra .*shape"),
        ({"weights": [{"name": "gain", "extra": {"shape": [None]}}]}, "weight gain: its extra .*shape"),
    ],
)
def test_an_extra_of_the_wrong_type_is_refused_with_its_place(entry, message):
    with pytest.raises(netloupe.ModelError, match=f"mine.json: operator Gain: {message}"):
        laid_over("ncnn", {"name": "Gain", **entry})


def test_the_extras_of_another_format_are_not_judged():
    entry = {"name": "Gain", "extra": {"derived": 3}}
    assert laid_over("caffe", entry).get("Gain")
    assert laid_over("ncnn", entry, format="caffe").get("Gain") is None
