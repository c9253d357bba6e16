"""Small ncnn models, as text."""

from pathlib import Path


def write_param(path, layers):
    """Each layer is (type, name, inputs, outputs, parameters), with blobs as space-separated names."""
    lines = [f"{op} {name} {len(a.split())} {len(b.split())} {a} {b} {more}" for op, name, a, b, more in layers]
    blobs = sum(len(layer[3].split()) for layer in layers)
    Path(path).write_text("\n".join(["7767517", f"{len(layers)} {blobs}", *lines, ""]), encoding="utf-8")
    return path


def residual_layers(blocks, size="0=8 1=8 2=4"):
    """Node 0 is the input. Block b has nodes 1 + 4b to 4 + 4b: a fork, a convolution, a ReLU and a sum."""
    layers = [("Input", "data", "", "x0", size)]
    for b in range(blocks):
        layers += [
            ("Split", f"block{b}/fork", f"x{b}", f"a{b} b{b}", ""),
            ("Convolution", f"block{b}/conv", f"a{b}", f"c{b}", "0=4 1=3 4=1 5=1 6=144"),
            ("ReLU", f"block{b}/relu", f"c{b}", f"r{b}", ""),
            ("BinaryOp", f"block{b}/sum", f"r{b} b{b}", f"x{b + 1}", "0=0"),
        ]
    return layers


def write_residual(path, blocks=3, **options):
    return write_param(path, residual_layers(blocks, **options))
