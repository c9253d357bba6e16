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


TYPE_NAMES = {"float32": "f32", "int64": "i64", "bool": "bool"}


def typed_shape(values):
    return f"({','.join(map(str, values.shape))}){TYPE_NAMES[values.dtype.name]}"


def one_layer(op, settings, inputs, weights, outputs=1):
    """The files of a layer named "layer". Its inputs are the blobs 0, 1 and so on, and its outputs follow."""
    lines = [f"pnnx.Input in{i} 0 1 {i} #{i}={typed_shape(values)}" for i, values in enumerate(inputs)]
    blobs = list(map(str, range(len(inputs) + outputs)))
    stored = " ".join(f"@{name}={typed_shape(values)}" for name, values in weights.items())
    lines.append(f"{op} layer {len(inputs)} {outputs} {' '.join(blobs)} {settings} {stored}")
    lines.append(f"pnnx.Output out {outputs} 0 {' '.join(blobs[len(inputs) :])}")
    return {"net.pnnx.param": param(*lines), "net.pnnx.bin": archive({f"layer.{k}": v for k, v in weights.items()})}
