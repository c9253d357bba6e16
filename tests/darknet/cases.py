"""Small networks that go through the settings of every section, for comparing with Darknet itself."""

from itertools import product

from netloupe.formats.darknet.lower.activations import ACTIVATIONS
from tests.darknet.builders import conv, net, section


def _windows():
    for size, stride, pad, groups in product((1, 2, 3, 5), (1, 2, 3), (0, 1), (1, 2)):
        yield conv(6, size, stride=stride, pad=pad, groups=groups, batch_normalize=stride % 2)
    for size, dilation, stride in product((1, 3, 5), (2, 3), (1, 2)):
        yield conv(2, size, dilation=dilation, stride=stride, pad=1)
    yield conv(2, 3, padding=3, stride_x=2, stride_y=3, cbn=1)
    yield conv(2, 3, padding=1, stride=2, stride_x=1)
    yield conv(2, 1, padding=1, stride=2)
    yield conv(3, 2, flipped=1, groups=1) + conv(6, 2, flipped=1, groups=3)
    yield conv(4, 3, pad=1, batch_normalize=1) + conv(4, 3, pad=1, dilation=2, batch_normalize=1, share_index=-1)
    yield conv(4, 3, "leaky", pad=1, xnor=1, batch_normalize=1)
    for size, stride in product((1, 3), (1, 2)):
        yield conv(32) + conv(4, size, "leaky", pad=1, stride=stride, xnor=1, batch_normalize=1)
    signs = conv(4, 3, "leaky", pad=1, xnor=1, bin_output=1)
    yield from (signs, signs + section("route", layers=-1))
    for blur, stride in product((1, 2), (1, 2)):
        yield conv(3, 3, "leaky", pad=1, stride=stride, antialiasing=blur) + conv(2)
        # Darknet sets no workspace aside for a pooling's blur, so a convolution must need as much.
        yield conv(4, 3, pad=1) + section("maxpool", size=2, stride=stride, antialiasing=blur) + conv(2)
    for name, size, stride in product(("maxpool", "local_avgpool"), (1, 2, 3, 5), (1, 2, 3)):
        yield section(name, size=size, stride=stride)
        yield section(name, size=size, stride=stride, padding=size // 2)
    for name in ("max", "local_avg"):
        yield section(name, size=3, stride_x=2, stride_y=1)
        yield section(name, stride=2)
        yield section(name, size=11, stride=4, padding=0)
    yield section("maxpool", maxpool_depth=1, out_channels=2)
    yield section("avgpool") + conv(3)
    for size, stride, pad in ((3, 1, 1), (3, 2, 1), (2, 2, 0), (5, 1, 2), (3, 1, 0)):
        yield section("local", filters=2, size=size, stride=stride, pad=pad, activation="leaky")


def _pointwise():
    # relu6 is left out, since Darknet has it only on a GPU.
    yield from (conv(6, activation=name) for name in ACTIVATIONS if name != "relu6")
    yield section("activation", activation="plse") + section("batchnorm") + section("dropout") + section("empty")
    yield from (section("lrn", size=size, alpha=0.01, beta=0.6, kappa=2) for size in (1, 2, 3, 5))
    yield from (section("softmax", groups=groups, temperature=heat) for groups, heat in ((1, 1), (4, 2.5)))
    for normalizes in (0, 1):
        yield conv(4) + section("connected", output=5, batch_normalize=normalizes) + conv(2) + section("cost")


def _images():
    yield from (section("upsample", stride=stride, scale=scale) for stride in (1, 2, 3, -2) for scale in (1, 0.5))
    for name, reverse in product(("reorg", "reorg3d"), (0, 1)):
        yield conv(16) + section(name, stride=2, reverse=reverse)
    yield from (section("crop", crop_height=5, crop_width=6, noadjust=flag, flip=1) for flag in (0, 1))
    yield section("history", history_size=3)


def _joins():
    start = conv(4) + conv(6) + conv(4)
    yield start + section("route", layers=[-1, 0, 1])
    yield from (start + section("route", layers=[1, -1], groups=2, group_id=group) for group in (0, 1))
    yield start + section("maxpool", stride=2) + section("route", layers=[-1, 0]) + section("connected", output=2)
    yield from (start + section("shortcut", from_=0, activation=name) for name in ("linear", "leaky", "swish", "mish"))
    yield conv(5) + conv(2) + conv(4) + section("shortcut", from_=1)
    yield conv(5) + conv(6) + conv(4) + section("shortcut", from_=[0, 1])
    for sharing, normalization in product(("per_feature", "per_channel"), ("relu", "softmax")):
        yield start + section("shortcut", from_=[0, 1], weights_type=sharing, weights_normalization=normalization)
    yield conv(4) + section("connected", output=3) * 2 + section("shortcut", from_=-2)
    yield start + section("sam", from_=0, activation="leaky")
    yield start + section("avgpool") + section("scale_channels", from_=0, activation="logistic")
    yield start + section("connected", output=4) + section("scale_channels", from_=0)
    yield start + conv(1) + section("scale_channels", from_=1, scale_wh=1)
    yield conv(4) + section("implicit", filters=4) + section("scale_channels", from_=0)
    yield conv(4) + section("implicit", filters=4, atoms=3)


def _heads():
    for scale, new in product((1, 1.2, 2), (0, 1)):
        head = section("yolo", mask=[1, 2], num=3, classes=2, scale_x_y=scale, new_coords=new)
        yield conv(14, activation="logistic" if new else "linear") + head
    yield from (conv(22) + section("Gaussian_yolo", num=2, classes=2, scale_x_y=scale) for scale in (1, 1.1))
    yield from (conv(16) + section("region", num=2, classes=3, softmax=flag) for flag in (0, 1))
    yield conv(20) + section("region", num=2, classes=5, tree="classes.tree")
    yield (
        conv(4)
        + section("connected", output=5, activation="linear")
        + section("softmax", tree="classes.tree", temperature=2)
    )
    for flag in (0, 1):
        yield (
            conv(4)
            + section("connected", output=52)
            + section("detection", side=2, classes=3, num=2, coords=4, softmax=flag)
        )


def _recurrent():
    for normalizes, flag in product((0, 1), (0, 1)):
        keys = {"output": 3, "batch_normalize": normalizes}
        yield section("rnn", hidden=5, activation="leaky", shortcut=flag, logistic=flag + normalizes, **keys)
        yield section("crnn", hidden=2, pad=1, activation="leaky", shortcut=flag, dilation=1 + flag, **keys)
        yield section("conv_lstm", pad=1, peephole=flag, state_constrain=flag, **keys)
        yield section("gru" if flag else "lstm", **keys)


TREE = "a -1\nb -1\nc 0\nd 0\ne 0\n"
CASES = [
    net(4, 8, 10) + conv(4) * (layers.count("[") == 1) + layers
    for family in (_windows, _pointwise, _images, _joins, _heads, _recurrent)
    for layers in family()
]
