"""A small image classifier with random weights, made on demand so that there is always something to look at."""

from __future__ import annotations

import random
import struct
from pathlib import Path
from typing import NamedTuple

_NCNN_MAGIC = 7767517
_FLOAT16_FLAG = 0x01306B47
_NONE, _RELU, _SIGMOID = 0, 1, 4


class _Blob(NamedTuple):
    name: str
    channels: int


class _Net:
    """Writes ncnn's two files, layer by layer."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.blobs = 0
        self.weights = bytearray()
        self.random = random.Random(1)

    def layer(self, op: str, name: str, inputs: list[_Blob], channels: int, settings: str = "") -> _Blob:
        return self.layer_with(op, name, inputs, [name], channels, settings)[0]

    def layer_with(
        self, op: str, name: str, inputs: list[_Blob], outputs: list[str], channels: int, settings: str = ""
    ) -> list[_Blob]:
        ports = " ".join([*(blob.name for blob in inputs), *outputs])
        self.lines.append(f"{op} {name} {len(inputs)} {len(outputs)} {ports} {settings}".rstrip())
        self.blobs += len(outputs)
        return [_Blob(output, channels) for output in outputs]

    def fork(self, x: _Blob, name: str, count: int = 2) -> list[_Blob]:
        return self.layer_with("Split", name, [x], [f"{name}_{i}" for i in range(count)], x.channels)

    def add_weights(self, outputs: int, fan_in: int) -> int:
        """Append a layer's random weights and bias. The channels differ in scale, as after batch norm folding."""
        strengths = [self.random.lognormvariate(0, 0.5) * (2 / fan_in) ** 0.5 for _ in range(outputs)]
        values = [self.random.gauss(0, strength) for strength in strengths for _ in range(fan_in)]
        self.weights += struct.pack(f"<I{len(values)}e", _FLOAT16_FLAG, *values) + bytes(len(values) % 2 * 2)
        self.weights += struct.pack(f"<{outputs}f", *(self.random.gauss(0, 0.05) for _ in range(outputs)))
        return len(values)

    def conv(self, x: _Blob, name: str, outputs: int, kernel: int = 1, stride: int = 1, fused: int = _RELU) -> _Blob:
        size = self.add_weights(outputs, x.channels * kernel**2)
        settings = f"0={outputs} 1={kernel} 3={stride} 4={kernel // 2} 5=1 6={size} 9={fused}"
        return self.layer("Convolution", name, [x], outputs, settings)

    def depthwise(self, x: _Blob, name: str, kernel: int = 3, stride: int = 1) -> _Blob:
        size = self.add_weights(x.channels, kernel**2)
        settings = f"0={x.channels} 1={kernel} 3={stride} 4={kernel // 2} 5=1 6={size} 7={x.channels} 9={_RELU}"
        return self.layer("ConvolutionDepthWise", name, [x], x.channels, settings)

    def dense(self, x: _Blob, name: str, outputs: int, fused: int = _NONE) -> _Blob:
        size = self.add_weights(outputs, x.channels)
        return self.layer("InnerProduct", name, [x], outputs, f"0={outputs} 1=1 2={size} 9={fused}")

    def average(self, x: _Blob, name: str) -> _Blob:
        return self.layer("Pooling", name, [x], x.channels, "0=1 4=1")


def _mixed_block(net: _Net, x: _Blob, name: str) -> _Blob:
    small, large, pooled = net.fork(x, f"{name}/fork", 3)
    small = net.conv(small, f"{name}/conv3x3", 16, kernel=3, stride=2)
    large = net.conv(net.depthwise(large, f"{name}/depthwise5x5", kernel=5, stride=2), f"{name}/pointwise", 16)
    pooled = net.layer("Pooling", f"{name}/pool", [pooled], x.channels, "0=0 1=2 2=2")
    return net.layer("Concat", f"{name}/concat", [small, large, pooled], 32 + x.channels)


def _bottleneck(net: _Net, x: _Blob, name: str, outputs: int, stride: int = 1, gated: bool = False) -> _Blob:
    skip = None
    if stride == 1 and outputs == x.channels:
        x, skip = net.fork(x, f"{name}/fork")
    x = net.depthwise(net.conv(x, f"{name}/expand", x.channels * 2), f"{name}/depthwise", stride=stride)
    if gated:
        x, gate = net.fork(x, f"{name}/gate/fork")
        gate = net.dense(net.average(gate, f"{name}/gate/pool"), f"{name}/gate/squeeze", x.channels // 4, _RELU)
        gate = net.dense(gate, f"{name}/gate/excite", x.channels, _SIGMOID)
        x = net.layer("BinaryOp", f"{name}/gate/scale", [x, gate], x.channels, "0=2")
    x = net.conv(x, f"{name}/project", outputs, fused=_NONE)
    return net.layer("BinaryOp", f"{name}/add", [x, skip], outputs, "0=0") if skip else x


def example_files() -> dict[str, bytes]:
    """The example's files by name. The first is the one to open."""
    net = _Net()
    x = net.layer("Input", "image", [], 3, "0=128 1=128 2=3")
    x = _mixed_block(net, net.conv(x, "stem", 16, kernel=3, stride=2), "mixed")
    x = _bottleneck(net, x, "block1", 48)
    x = _bottleneck(net, x, "block2", 64, stride=2)
    x = _bottleneck(net, x, "block3", 64, gated=True)
    x = net.average(net.conv(x, "head/conv", 192), "head/pool")
    net.layer("Softmax", "scores", [net.dense(x, "head/classify", 10)], 10, "0=0 1=1")

    structure = "\n".join([str(_NCNN_MAGIC), f"{len(net.lines)} {net.blobs}", *net.lines, ""])
    return {"example.param": structure.encode("ascii"), "example.bin": bytes(net.weights)}


def write_example(folder: Path) -> Path:
    """Write the example's files into `folder`, and return the path to open."""
    files = example_files()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder / next(iter(files))
