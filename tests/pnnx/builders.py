"""Small pnnx files of our own."""

import io
import zipfile

import numpy as np

from tests.ncnn.builders import param

KERNEL = np.arange(54, dtype="<f4").reshape(2, 3, 3, 3)
NETWORK = param(
    "pnnx.Input in 0 1 0 #0=(1,3,6,8)f32",
    "nn.Conv2d conv 1 1 0 1 bias=True dilation=(1,1) groups=1 kernel_size=(3,3) padding=(1,1) padding_mode=zeros "
    "stride=(2,2) @bias=(2)f32 @weight=(2,3,3,3)f32 #0=(1,3,6,8)f32 #1=(1,2,3,4)f32",
    "pnnx.Expression twice 1 1 1 2 expr=mul(@0,2) #2=(1,2,3,4)f32",
    "torch.mean mean 1 1 2 3 dim=(2,3) keepdim=False $input=2 #3=(1,2)f32",
    "pnnx.Output out 1 0 3 #3=(1,2)f32",
)


def archive(entries):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as packed:
        for name, values in entries.items():
            packed.writestr(zipfile.ZipInfo(name), values.tobytes())
    return file.getvalue()


def samples():
    weights = archive({"conv.weight": KERNEL, "conv.bias": np.ones(2, "<f4")})
    return {"convolution": {"net.pnnx.param": NETWORK, "net.pnnx.bin": weights}}
