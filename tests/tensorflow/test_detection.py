"""A GraphDef has no magic number, so it must be told from the other formats' protobuf."""

import pytest

import netloupe
from netloupe.formats import Context
from netloupe.formats.tensorflow import FORMAT
from netloupe.storage import BytesSource
from tests.robustness import samples
from tests.wire.encoding import field

OURS = samples.models("tensorflow")


@pytest.mark.parametrize("family", ["onnx", "caffe", "bigdl", "coreml"])
def test_no_file_of_another_format_is_taken(family):
    files = [data for sample in samples.models(family).values() for data in sample.values()]
    assert files
    assert not any(FORMAT.detect(Context(BytesSource("model.pb", data))) for data in files)


@pytest.mark.parametrize("case", ["frozen", "text", "objects", "flat", "meta", "json"])
@pytest.mark.parametrize("name", ["model", "model.pb", "model.prototxt"])
def test_ours_are_told_by_content(save, case, name):
    assert netloupe.load(save({name: next(iter(OURS[case].values()))})).format == "tensorflow"


@pytest.mark.parametrize(
    "data",
    [
        field(1, field(1, "x") + field(2, "Y") + field(3, "name") + field(4, "Relu")),  # ONNX's bare graph
        b'node {\n  calculator: "PassThroughCalculator"\n}\n',  # MediaPipe
        b"item {\n  id: 1\n  name: 'cat'\n}\n",  # a label map
    ],
)
def test_look_alikes(data):
    assert not FORMAT.detect(Context(BytesSource("graph.pbtxt", data)))
