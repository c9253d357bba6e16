"""Every sound model of the corpus that has its weights converts, and ONNX Runtime loads the result."""

import json

import onnxruntime
import pytest

import netloupe
from tests.conftest import SHARED
from tests.convert.running import convert
from tests.convert.test_export_refusals import suggested_ends

FOLDERS = (
    "acuity",
    "bigdl",
    "caffe",
    "coreml",
    "darknet",
    "dlc",
    "executorch",
    "keras",
    "mnn",
    "ncnn",
    "openvino",
    "paddle",
    "pytorch",
    "tensorflow",
    "tflite",
)
CASES = sorted(
    f"{folder}/{path.parent.name}" for folder in FOLDERS for path in SHARED.glob(f"corpus/{folder}/*/expected.json")
)

CUSTOM, DETECTION = "its operator is not known", "detection post-processing"
REFUSED = {
    "caffe/gen-colorconv": "its formulas for the colours are not known",
    "caffe/mobilenet-yolo-binary": "TRAIN phase",
    "caffe/mtcnn-det2-binary": "EuclideanLoss",
    "caffe/vanillacnn-binary": "a Python layer",
    "caffe/wechat-detect-pair": DETECTION,
    "coreml/pipeline-sentiment": "only tensors are converted",
    "dlc/v3_selu_udo_float": "UDO",
    "keras/keras1-json-and-weights": "Python code",
    "keras/keras3-custom-and-lambda": "Python code",
    "ncnn/layer_zoo": "ROIPooling",
    "ncnn/piper_duration_1d": CUSTOM,
    "ncnn/rife_custom_warp": CUSTOM,
    "ncnn/template_placeholders": CUSTOM,
    "ncnn/yolo_fastest_hints": DETECTION,
    "tensorflow/checkpoint-tf1-meta": "an input pipeline",
    "tflite/audio-custom-ops": CUSTOM,
    "tflite/edgetpu-compiled": CUSTOM,
}
"""Each with words from the reason that is given."""
FROM_THE_FIRST_LAYER = (
    "caffe/gen-colorconv",
    "coreml/pipeline-sentiment",
    "keras/keras1-json-and-weights",
    "keras/keras3-custom-and-lambda",
    "tensorflow/checkpoint-tf1-meta",
    "tflite/audio-custom-ops",
    "tflite/edgetpu-compiled",
)


def load(folder):
    """With the weight file and the input sizes that the case names; `None` if it is no model with weights."""
    case = json.loads((folder / "expected.json").read_bytes())
    if "error" in case:
        return None
    weights = folder / case.get("weight_file", "") if case.get("weight_file") else None
    model = netloupe.load(folder / case["file"], weights=weights if weights and weights.exists() else None)
    if model.semantics is None or any(finding.code == "weights-missing" for finding in model.findings):
        return None
    shapes = {} if folder.parent.name == "acuity" else case.get("input_shapes", {})  # Acuity files state their own
    if isinstance(shapes, list):
        shapes = {value.name: shape for value, shape in zip(model.graph.inputs, shapes, strict=False)}
    return model.reread(inputs=shapes) if shapes else model


@pytest.mark.parametrize("case", CASES)
def test_it_converts_or_else_the_suggested_part_does(corpus, case):
    model = load(corpus / case)
    if model is None:
        assert case not in REFUSED
        return
    ends = []
    if case in REFUSED:
        with pytest.raises(netloupe.ModelError, match=REFUSED[case]) as caught:
            convert(model)
        if case in FROM_THE_FIRST_LAYER:
            return
        ends = suggested_ends(str(caught.value))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    onnxruntime.InferenceSession(convert(model, end=ends).SerializeToString(), options)
