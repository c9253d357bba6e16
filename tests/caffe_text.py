"""Caffe layers in few words, for tests that are not about Caffe."""

import numpy as np

import netloupe


def layer(name, op, inputs="", settings="", top=None, blobs=()):
    bottoms = "".join(f'bottom: "{bottom}" ' for bottom in inputs.split())
    stored = "".join(
        f"blobs {{ shape {{ dim: {list(b.shape)} }} data: {b.ravel().tolist()} }} " for b in map(np.array, blobs)
    )
    return f'layer {{ name: "{name}" type: "{op}" {bottoms} top: "{top or name}" {settings} {stored} }}\n'


def data(*shape, name="data"):
    return layer(name, "Input", settings=f"input_param {{ shape {{ dim: {list(shape)} }} }}" if shape else "")


def conv(name, source, outputs, kernel, extra="", **options):
    settings = f"convolution_param {{ num_output: {outputs} kernel_size: {kernel} bias_term: false {extra} }}"
    return layer(name, "Convolution", source, settings, **options)


def pool(name, source, settings):
    return layer(name, "Pooling", source, f"pooling_param {{ {settings} }}")


def load(*layers, **options):
    return netloupe.load("".join(layers).encode(), **options)
