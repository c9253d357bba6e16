"""Writing the outer messages of a Core ML file: features, a model, a pipeline and a package."""

import json

from tests.wire.encoding import field, packed

ARRAY_TYPES = {"float32": 65568, "float64": 65600, "int32": 131104, "int8": 131080, "float16": 65552}
COLOURS = {"grey": 10, "RGB": 20, "BGR": 30}


def feature(name, form, summary="", optional=False):
    return field(1, name) + (field(2, summary) if summary else b"") + field(3, form + field(1000, *[1] * optional))


def _array_type(shape, dtype, choices=(), ranges=()):
    data = (packed(1, shape) if shape else b"") + field(2, ARRAY_TYPES[dtype])
    if choices:
        data += field(21, field(1, *(packed(1, choice) for choice in choices)))
    if ranges:
        data += field(31, field(1, *(field(1, low) + field(2, high) for low, high in ranges)))
    return data


def array(name, shape=(), dtype="float32", choices=(), ranges=(), **more):
    """`choices` lists shapes, and `ranges` has the least and greatest size of each axis."""
    return feature(name, field(5, _array_type(shape, dtype, choices, ranges)), **more)


def state(name, shape, dtype="float16"):
    return feature(name, field(8, field(1, _array_type(shape, dtype))))


def image(name, height, width, colours="RGB", choices=()):
    sizes = field(21, field(1, *(field(1, w) + field(2, h) for h, w in choices))) if choices else b""
    return feature(name, field(4, field(1, width) + field(2, height) + field(3, COLOURS[colours]) + sizes))


def number(name, dtype="float64"):
    return feature(name, field({"int64": 1, "float64": 2, "string": 3}[dtype], b""))


def dictionary(name, keys="string"):
    return feature(name, field(6, field({"int64": 1, "string": 2}[keys], b"")))


def function(name, inputs, outputs, states=()):
    """One function of a program that has several. Pass these to `model` as `functions`."""
    return field(1, name) + field(2, *inputs) + field(3, *outputs) + field(6, *states)


def model(kind, body, inputs=(), outputs=(), states=(), version=5, functions=(), default="", described=b""):
    """`kind` is the number of the body's field, such as 500 for a network. `described` has further fields."""
    description = field(1, *inputs) + field(10, *outputs) + field(13, *states) + field(20, *functions) + described
    return field(1, version) + field(2, description + (field(21, default) if default else b"")) + field(kind, body)


def pipeline(models, inputs, outputs, names=(), kind=202, **more):
    body = field(1, *models) + field(2, *names)
    return model(kind, body if kind == 202 else field(1, body), inputs, outputs, **more)


def package(specification, weights=None):
    """The files of an `.mlpackage` by path, the manifest first."""
    entries = {"root": {"name": "model.mlmodel", "path": "com.apple.CoreML/model.mlmodel"}}
    manifest = {"fileFormatVersion": "1.0.0", "itemInfoEntries": entries, "rootModelIdentifier": "root"}
    files = {"Manifest.json": json.dumps(manifest, indent=4).encode()}
    files["Data/com.apple.CoreML/model.mlmodel"] = specification
    return files | ({} if weights is None else {"Data/com.apple.CoreML/weights/weight.bin": weights})
