"""Writes cfg files, and weight files in the order in which Darknet loads them."""

import struct

import numpy as np

import netloupe


def section(name, **keys):
    """A key that Python reserves ends in an underscore: `from_=-2`."""
    values = {key.rstrip("_"): ",".join(map(str, v)) if isinstance(v, list | tuple) else v for key, v in keys.items()}
    return f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in values.items()) + "\n"


def net(channels=3, height=8, width=8, **keys):
    return section("net", width=width, height=height, channels=channels, **keys)


def conv(filters, size=1, activation="linear", **keys):
    return section("convolutional", filters=filters, size=size, activation=activation, **keys)


def header(major=0, minor=2, seen=64, is_long=None):
    is_long = major * 10 + minor >= 2 if is_long is None else is_long
    return struct.pack("<3iq" if is_long else "<3iI", major, minor, 0, seen)


def floats(*arrays):
    return b"".join(np.asarray(array, "<f4").tobytes() for array in arrays)


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 1, shape).astype(np.float32)


def conv_weights(filters, channels, size=1, normalizes=False):
    """The bias, perhaps the scale, mean and variance, and the kernel."""
    statistics = [random(filters, seed=1), random(filters, seed=2), random(filters, seed=3) ** 2 + 0.5]
    return [random(filters), *statistics * normalizes, random(filters, channels, size, size)]


def load(folder, cfg, weights=None, **options):
    (folder / "net.cfg").write_bytes(cfg if isinstance(cfg, bytes) else cfg.encode())
    if weights is not None:
        (folder / "net.weights").write_bytes(weights)
    return netloupe.load(folder / "net.cfg", **options)


def detector(classes=2, filters=None, size=8, **head):
    """Two heads, joined by a route after an upsampling, as in YOLOv3."""
    filters = filters or 2 * (classes + 5)
    head = {"anchors": [1, 2, 3, 4, 5, 6, 7, 8], "classes": classes, "num": 4, **head}
    return "".join(
        [
            net(3, size, size),
            conv(4, 3, "leaky", batch_normalize=1, pad=1, stride=2),
            section("maxpool", size=2, stride=2),
            conv(4, 3, "mish", batch_normalize=1, pad=1, groups=2),
            section("shortcut", from_=-2),
            conv(filters),
            section("yolo", **{"mask": [2, 3], **head}),
            section("route", layers=-3, groups=2, group_id=1),
            section("upsample", stride=2),
            section("route", layers=[-1, 0]),
            conv(6, 1, "leaky", batch_normalize=1),
            conv(filters),
            section("yolo", **{"mask": [0, 1], **head}),
        ]
    )


def detector_layers(classes=2):
    """The weights of each of its convolutions."""
    filters = 2 * (classes + 5)
    sizes = [(4, 3, 3, True), (4, 2, 3, True), (filters, 4), (6, 6, 1, True), (filters, 6)]
    return [floats(*conv_weights(*size)) for size in sizes]


def detector_weights(classes=2):
    return header() + b"".join(detector_layers(classes))


CLASSIFIER = "".join(
    [
        net(2, 6, 6),
        section("crop", crop_height=4, crop_width=4),
        section("reorg3d", stride=2),
        section("local", filters=1, size=2, activation="relu"),
        section("connected", output=3, batch_normalize=1, activation="linear"),
        section("softmax", tree="data/classes.tree"),
        section("cost", type="sse"),
    ]
)
RECURRENT = section("net", inputs=2) + section("gru", output=1) + section("rnn", output=1, hidden=1)


def samples():
    return {
        "detector": {"net.cfg": detector().encode(), "net.weights": detector_weights()},
        "old-header": {
            "net.cfg": CLASSIFIER.encode(),
            "net.weights": header(0, 1) + floats(np.abs(random(48))),
            "classes.tree": b"a -1\nb 0\nc 0\n",
        },
        "recurrent": {"net.cfg": RECURRENT.encode(), "net.weights": header() + floats(random(21))},
    }
