"""A text file's encoding stops its own runtime, but not its conversion."""

import numpy as np
import pytest

import netloupe
from tests import caffe_text
from tests.convert.running import convert, run
from tests.darknet import builders as darknet
from tests.ncnn import builders as ncnn
from tests.paddle import builders as paddle

RELUS = {
    "net.param": ncnn.param("Input x 0 1 x 0=2 1=1 2=1", "ReLU relu 1 1 x y").decode(),
    "net.prototxt": caffe_text.data(1, 1, 1, 2) + caffe_text.layer("relu", "ReLU", "data"),
    "net.cfg": darknet.net(1, 1, 2) + darknet.section("activation", activation="relu"),
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", RELUS)
def test_a_file_with_a_byte_order_mark_fails_check_and_converts(tmp_path, name, encoding):
    (tmp_path / name).write_text(RELUS[name], encoding)
    model = netloupe.load(tmp_path / name)
    errors = [finding for finding in netloupe.check(model) if finding.severity == "error"]
    assert [(error.code, error.details["encoding"]) for error in errors] == [("runtime-rejects", encoding)]
    (result,) = run(convert(model), np.float32([[[[-1, 2]]]]))
    assert result.ravel().tolist() == [0, 2]


def test_a_paddle_program_in_utf_16_converts(tmp_path):
    net = paddle.Json()
    (tmp_path / "net.json").write_text(bytes(net.returns(net.op("relu", net.input("x", (2,))))).decode(), "utf-16")
    (result,) = run(convert(netloupe.load(tmp_path / "net.json")), np.float32([-1, 2]))
    assert result.tolist() == [0, 2]
