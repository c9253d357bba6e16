import pytest

import netloupe

NET = """
input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 }
layer { name: "stem" type: "Convolution" bottom: "data" top: "stem" convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "stem" top: "stem" }
layer { name: "unit/conv" type: "Convolution" bottom: "stem" top: "a"
        convolution_param { num_output: 4 kernel_size: 1 } }
layer { name: "unit/sum" type: "Eltwise" bottom: "stem" bottom: "a" top: "b" }
layer { name: "fc" type: "InnerProduct" bottom: "b" top: "scores" inner_product_param { num_output: 10 } }
"""


@pytest.fixture
def prototxt(tmp_path):
    path = tmp_path / "net.prototxt"
    path.write_text(NET, encoding="ascii")
    return path


@pytest.fixture
def model(prototxt):
    return netloupe.load(prototxt)
