"""The ncnn-vulkan profile agrees with what ncnn decides when it loads a layer.

It needs a Vulkan device, for which a software driver such as lavapipe will do.
"""

import ctypes.util

import pytest

import netloupe
from netloupe.analysis.check.targets import check_target
from netloupe.formats.ncnn import FORMAT

ncnn = pytest.importorskip("ncnn")
if not ctypes.util.find_library("vulkan") or not ncnn.get_gpu_count():
    pytest.skip("needs a Vulkan device", allow_module_level=True)

KERNEL = "0=4 1=1 6=16"
SETTINGS = {
    "Convolution": [KERNEL, f"{KERNEL} 19=1", f"{KERNEL} 8=1", f"{KERNEL} 8=1 18=1.0", f"{KERNEL} 18=1.0"],
    "ConvolutionDepthWise": [KERNEL, f"{KERNEL} 19=1", f"{KERNEL} 8=1", f"{KERNEL} 8=1 18=1.0"],
    "Convolution1D": [KERNEL, f"{KERNEL} 19=1"],
    "Deconvolution": [KERNEL, f"{KERNEL} 28=1"],
    "DeconvolutionDepthWise": [KERNEL, f"{KERNEL} 28=1"],
    "Gemm": ["", "18=2", "3=1 5=1 8=32 9=32 18=400"],
    "MultiHeadAttention": ["0=4 1=1 2=16", "0=4 1=1 2=16 18=2"],
    "SDPA": ["", "18=2"],
    "ReLU": ["", "31=16", "31=1"],
    "InnerProduct": ["0=4 2=16", "0=4 2=16 8=1"],
}
COMPUTING = [operator.name for operator in FORMAT.catalog() if operator.kind not in ("input", "fork", "constant")]


@pytest.mark.parametrize("op", COMPUTING)
def test_each_layer_is_where_ncnn_puts_it(op, tmp_path):
    path, loaded = tmp_path / "net.param", 0
    # A layer without settings of its own here is tried with several, of which ncnn loads some.
    for settings in SETTINGS.get(op, ["", "1=1", KERNEL, "0=4 1=1 2=16", "0=1 1=1 2=1 3=1", "-23300=3,105,45,62"]):
        ports = "2 1 x w" if settings.endswith(("19=1", "28=1")) else "1 1 x"
        lines = ["Input x 0 1 x 0=4 1=4 2=4", "Input w 0 1 w 0=1 1=1 11=4 2=4", f"{op} y {ports} y {settings}"]
        path.write_text("\n".join(["7767517", "3 3", *lines, ""]))
        net = ncnn.Net()
        net.opt.use_vulkan_compute = True
        if net.load_param(str(path)) == 0:
            (verdict,) = check_target(netloupe.load(path), "ncnn-vulkan").placement.layers.values()
            assert (verdict and verdict.place) == (None if net.layers()[-1].support_vulkan else "cpu"), settings
            loaded += 1
    if not loaded:
        pytest.skip("ncnn loads it with none of the settings")
