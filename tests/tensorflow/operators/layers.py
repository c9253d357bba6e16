"""Convolutions, pooling, products, normalisations and images, in many settings."""

from itertools import product

import numpy as np

from tests.tensorflow.operators.oracle import case, floats, integers, op, raw, tf

PADDINGS = "SAME", "VALID"


def channels_first(name, x, rank=4, **settings):
    """TensorFlow's processor kernels take only NHWC, so the expected values come from that."""
    to_first, to_last = [0, rank - 1, *range(1, rank - 1)], [0, *range(2, rank), 1]
    turned = {
        key: np.array(value).reshape(rank, -1)[to_first].ravel().tolist() if isinstance(value, list) else value
        for key, value in settings.items()
    }
    port = {"AvgPool": "value", "BiasAdd": "value"}.get(name, "out_backprop" if "Backprop" in name else "input")
    layout = "NCDHW" if rank == 5 else "NCHW"
    return case(
        f"{name} {layout} {[value for value in settings.values() if not isinstance(value, np.ndarray)]}",
        lambda x: getattr(raw, name)(**{port: x}, **turned, data_format=layout),
        x.transpose(to_first),
        reference=lambda x: tf.transpose(getattr(raw, name)(**{port: tf.transpose(x, to_last)}, **settings), to_first),
        free=(0,),
    )


def fused(name, x, weight, steps, count, **settings):
    """Only TensorFlow's optimiser writes these operators, so Python has no function for them."""
    vectors = [floats(weight.shape[-1], low=0.1) for _ in range(count)]

    def build(x):
        layer = tf.compat.v1.NodeDef(name="fused", op=name, input=["x", "w", *(f"v{i}" for i in range(count))])
        layer.attr["T"].type, layer.attr["num_args"].i = tf.float32.as_datatype_enum, count
        layer.attr["fused_ops"].list.s.extend(step.encode() for step in steps)
        if name == "_FusedConv2D":
            layer.attr["TArgs"].list.type.extend([tf.float32.as_datatype_enum] * count)
            layer.attr["num_host_args"].i = 0
            layer.attr["strides"].list.i.extend(settings["strides"])
            layer.attr["padding"].s = settings["padding"].encode()
        return tf.Operation.from_node_def(layer, x.graph, [x, *map(tf.constant, [weight, *vectors])]).outputs

    return case(f"{name} {steps}", build, x, free=(0,))


def convolutions():
    image, volume = floats(2, 9, 8, 4), floats(2, 5, 6, 7, 2)
    for padding, (strides, dilations), size in product(
        PADDINGS, [((1, 1), (1, 1)), ((2, 2), (1, 1)), ((3, 3), (1, 1)), ((1, 1), (2, 3))], [(1, 1), (3, 3), (4, 2)]
    ):
        settings = {"padding": padding, "strides": [1, *strides, 1], "dilations": [1, *dilations, 1]}
        free = (0, 1, 2) if dilations == (1, 1) and strides != (3, 3) else (0,)
        yield op("Conv2D", image, filter=floats(*size, 4, 3), free=free, **settings)
        yield channels_first("Conv2D", image, filter=floats(*size, 4, 3), **settings)
        if dilations == (1, 1):
            yield op("DepthwiseConv2dNative", image, filter=floats(*size, 4, 2), **settings)
            yield channels_first("DepthwiseConv2dNative", image, filter=floats(*size, 4, 1), **settings)
            result = raw.Conv2D(input=image, filter=floats(*size, 4, 8), **settings).numpy()
            settings["input_sizes"] = list(image.shape)
            yield op("Conv2DBackpropInput", result, filter=floats(*size, 4, 8), **settings)
            yield channels_first("Conv2DBackpropInput", result, filter=floats(*size, 4, 8), **settings)
            yield op("DepthwiseConv2dNativeBackpropInput", result, filter=floats(*size, 4, 2), **settings)
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0], "strides": [1, 2, 2, 1]}
    yield op("Conv2D", image, filter=floats(3, 3, 4, 5), macs=2 * 5 * 4 * 5 * 36, **explicit)
    yield channels_first("Conv2D", image, filter=floats(3, 3, 4, 5), **explicit)
    yield op("DepthwiseConv2dNative", image, filter=floats(3, 3, 4, 2), macs=2 * 5 * 4 * 8 * 9, **explicit)
    yield op("Conv2DBackpropInput", floats(2, 5, 4, 5), input_sizes=[2, 9, 8, 4], filter=floats(3, 3, 4, 5), **explicit)
    yield op("MaxPool", image, ksize=[1, 3, 3, 1], **explicit)
    plain = {"padding": "SAME", "strides": [1, 2, 2, 1]}
    yield op("Conv2D", image, filter=floats(3, 3, 2, 6), **plain)
    yield op("Conv2D", image, floats(3, 3, 4, 6), free=(), **plain)
    yield op("Conv2DBackpropInput", floats(2, 5, 4, 5), input_sizes=[9, 8], filter=floats(3, 3, 4, 5), **plain)
    yield op("Conv", image, filter=floats(3, 3, 4, 6), **plain)
    for activation in ([], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"]):
        yield fused("_FusedConv2D", image, floats(3, 3, 4, 6), ["BiasAdd", *activation], 1, **plain)
        yield fused("_FusedConv2D", image, floats(3, 3, 4, 6), ["FusedBatchNorm", *activation], 4, **plain)
        yield fused("_FusedMatMul", floats(2, 4), floats(4, 6), ["BiasAdd", *activation], 1)
    for mode in ("REFLECT", "SYMMETRIC"):  # TensorFlow's kernel gets all samples but the first wrong
        mirror = {"paddings": [[0, 0], [1, 2], [2, 1], [0, 0]], "mode": mode, "filter": floats(3, 3, 4, 2), **plain}
        yield op("FusedPadConv2D", image[:1], **mirror)
        yield op("FusedResizeAndPadConv2D", image[:1], size=[12, 11], resize_align_corners=mode == "REFLECT", **mirror)
    for padding, strides in product(PADDINGS, ([1] * 5, [1, 2, 1, 3, 1])):
        settings = {"padding": padding, "strides": strides, "filter": floats(2, 3, 2, 2, 3)}
        yield op("Conv3D", volume, **settings)
        yield channels_first("Conv3D", volume, 5, **settings)
        result = raw.Conv3D(input=volume, **settings).numpy()
        yield op("Conv3DBackpropInputV2", result, input_sizes=list(volume.shape), **settings)
    kernel = floats(3, 3, 4, 5)
    yield case("atrous", lambda x: tf.nn.atrous_conv2d(x, kernel, 2, "SAME"), image, free=(0,))
    yield case("conv1d", lambda x: tf.nn.conv1d(x, kernel[0], 2, "SAME"), floats(2, 9, 4), free=(0, 1))

    def doubled(x):
        batch, height, width, _ = tf.unstack(tf.shape(x))
        return tf.nn.conv2d_transpose(x, kernel, tf.stack([batch, 2 * height, 2 * width, 4]), 2, "SAME")

    yield case("transposed to a computed size", doubled, floats(2, 4, 3, 5), free=(0, 1, 2))


def pools():
    image, volume = floats(2, 9, 8, 3), floats(2, 5, 6, 7, 2)
    for padding, size, strides in product(PADDINGS, [(2, 2), (3, 4), (9, 8)], [(1, 1), (2, 3)]):
        settings = {"padding": padding, "strides": [1, *strides, 1]}
        for name in ("MaxPool", "AvgPool"):
            yield op(name, image, ksize=[1, *size, 1], **settings)
            yield channels_first(name, image, ksize=[1, *size, 1], **settings)
            yield op(f"{name}3D", volume, ksize=[1, 2, 3, 2, 1], strides=[1, *strides, 2, 1], padding=padding)
        yield op("MaxPoolV2", image, ksize=[1, *size, 1], **settings)
        yield op("MaxPoolWithArgmax", image, ksize=[1, *size, 1], include_batch_in_index=size == (2, 2), **settings)
        rates = [1, 2, 1, 1] if size[0] < 9 else [1] * 4
        yield op("ExtractImagePatches", image, ksizes=[1, *size, 1], rates=rates, **settings)
        yield op("Dilation2D", image, filter=floats(*size, 3), rates=rates, **settings)
    yield op("ExtractVolumePatches", volume, ksizes=[1, 2, 3, 2, 1], strides=[1, 2, 1, 2, 1], padding="SAME")


def products():
    for left, right in product((False, True), repeat=2):
        a, b = floats(*(3, 4)[:: -1 if left else 1]), floats(*(4, 5)[:: -1 if right else 1])
        yield op("MatMul", a, b, transpose_a=left, transpose_b=right, macs=60)
        yield op("MatMul", a, b=b, transpose_a=left, transpose_b=right)
        yield op("SparseMatMul", a, b, transpose_a=left, transpose_b=right)
        yield op("BatchMatMul", np.stack([a, -a]), np.stack([b, b]), adj_x=left, adj_y=right, macs=120)
        yield op("BatchMatMulV2", np.stack([a, -a]), y=b, adj_x=left, adj_y=right)
    yield op("BatchMatMulV3", integers(2, 3, 4, dtype="int8"), integers(4, 5, dtype="int8"), Tout=tf.int32)
    for equation, shapes in {
        "abc,cde->abde": [(2, 3, 4), (4, 2, 5)],
        "aecd,abcd->acbe": [(2, 3, 2, 4), (2, 5, 2, 4)],
        "...ij,jk->...ik": [(2, 3, 4), (4, 2)],
        "ij->j": [(3, 4)],
    }.items():
        yield case(equation, lambda *x, e=equation: raw.Einsum(inputs=x, equation=e), *(floats(*s) for s in shapes))
    yield op("BiasAdd", floats(2, 3), bias=floats(3))
    yield op("BiasAdd", floats(2, 4, 5, 3), floats(3))
    yield op("BiasAddV1", floats(2, 3), bias=floats(3))
    yield op("BiasAdd", floats(2, 3, 4), bias=floats(3), data_format="NCHW")
    yield channels_first("BiasAdd", floats(2, 4, 5, 3), bias=floats(3))
    state, vectors = floats(2, 4), {name: floats(4) for name in ("wci", "wcf", "wco")}
    for peeps, bound in product((False, True), (-1.0, 0.5)):
        weights = {"w": floats(7, 16), "b": floats(16), **vectors}
        yield op("LSTMBlockCell", floats(2, 3), state, -state, use_peephole=peeps, cell_clip=bound, **weights)
    yield op("GRUBlockCell", floats(2, 3), state, w_ru=floats(7, 8), w_c=floats(7, 4), b_ru=floats(8), b_c=floats(4))


def norms():
    vectors = {"scale": floats(3), "offset": floats(3), "mean": floats(3), "variance": floats(3, low=0.1)}
    for version, training, layout, factor in product(("", "V2", "V3"), (False, True), ("NHWC", "NCHW"), (1.0, 0.25)):
        settings = {"is_training": training, "data_format": layout, "exponential_avg_factor": factor}

        def build(x, version=version, settings=settings):
            return getattr(raw, f"FusedBatchNorm{version}")(x=x, **vectors, **settings)[:3]

        yield case(f"FusedBatchNorm{version} {settings}", build, floats(2, 3, 4, 3), free=(0,))
    yield case(
        "batch norm of a volume",
        lambda x: raw.FusedBatchNormV3(x=x, **vectors, is_training=False, data_format="NDHWC")[0],
        floats(2, 2, 3, 4, 3),
    )
    yield case(
        "batch norm of halves",
        lambda x: raw.FusedBatchNormV3(x=x, **vectors, is_training=False)[0],
        floats(2, 3, 4, 3, dtype="float16"),
        tolerance=3e-3,
    )
    yield op("LRN", floats(2, 3, 4, 7))
    yield op("LRN", floats(2, 3, 4, 7), depth_radius=2, alpha=0.1, beta=0.75, bias=2.0)
    yield op("Softmax", floats(2, 3, 4))
    yield op("LogSoftmax", floats(2, 5))
    yield op("L2Loss", floats(2, 5))
    yield op("AdjustContrastv2", floats(2, 4, 5, 3), contrast_factor=1.5)
    yield op("SoftmaxCrossEntropyWithLogits", floats(2, 5), floats(2, 5, low=0))
    yield op("SparseSoftmaxCrossEntropyWithLogits", floats(2, 5), integers(2))


def images():
    image = floats(2, 6, 4, 3)
    for name, size, (corners, centers) in product(
        ("ResizeBilinear", "ResizeNearestNeighbor"),
        ([12, 8], [3, 2], [9, 7], [4, 6], [1, 1], [14, 10]),
        [(False, False), (True, False), (False, True)],
    ):
        yield op(name, image, size=size, align_corners=corners, half_pixel_centers=centers)
    yield op("ResizeBilinear", integers(2, 3, 4, 3, high=255, dtype="uint8"), size=[5, 6], tolerance=1e-4)
    yield case(
        "resize to twice the size", lambda x: tf.image.resize(x, 2 * tf.shape(x)[1:3], "nearest"), image, free=(0, 1, 2)
    )
    yield op("DepthToSpace", floats(2, 3, 4, 8), block_size=2)
    yield op("SpaceToDepth", image, block_size=2)
    yield channels_first("DepthToSpace", floats(2, 3, 4, 8), block_size=2)
    yield channels_first("SpaceToDepth", image, block_size=2)
    yield op("SpaceToBatchND", image, block_shape=[2, 3], paddings=[[1, 1], [0, 2]])
    yield op("BatchToSpaceND", floats(12, 2, 3, 2), block_shape=[2, 3], crops=[[1, 0], [0, 2]])
    yield op("SpaceToBatch", image, paddings=[[1, 1], [0, 2]], block_size=2)
    yield op("BatchToSpace", floats(8, 2, 3, 2), crops=[[1, 0], [0, 2]], block_size=2)
    for method, size in product(("bilinear", "nearest"), ([3, 4], [1, 1], [5, 1])):
        regions = floats(7, 4, low=-0.2, high=1.2), integers(7, high=2)
        yield op("CropAndResize", image, *regions, crop_size=size, method=method, extrapolation_value=0.5)
    corners = floats(20, 2, low=0, high=1)
    found = np.hstack([corners, corners + 0.6]), floats(20, low=0, high=1)
    for most in (3, 15):
        limits = {"max_output_size": most, "iou_threshold": 0.4}
        yield op("NonMaxSuppression", *found, **limits)
        yield op("NonMaxSuppressionV2", *found, **limits)
        yield op("NonMaxSuppressionV3", *found, **limits, score_threshold=0.3)
        yield op("NonMaxSuppressionV3", *found, **limits, score_threshold=-np.inf)
        for pads in (False, True):
            limits |= {"score_threshold": 0.3, "pad_to_max_output_size": pads}
            yield op("NonMaxSuppressionV4", *found, **limits)
            yield op("NonMaxSuppressionV5", *found, **limits, soft_nms_sigma=0.0)


def quantizations():
    x = floats(2, 30, 3, low=-4, high=4)
    for (low, high), bits, narrow in product(
        [(-1.0, 3.0), (0.5, 2.0), (-3.0, -0.1), (-1.0, 1.0)], (8, 3), (False, True)
    ):
        settings = {"num_bits": bits, "narrow_range": narrow}
        yield op("FakeQuantWithMinMaxArgs", x, min=low, max=high, **settings)
        yield op("FakeQuantWithMinMaxVars", x, min=low, max=high, **settings)
        yield op("FakeQuantWithMinMaxVars", x, np.float32(low), np.float32(high), **settings)
        yield op("FakeQuantWithMinMaxVarsPerChannel", x, min=[low, -2, 0], max=[high, 1, 0], **settings)
    ranges = {-1: (-1.0, 3.0), 2: ([-1, -3, 0.0], [3, 1, 2.0])}
    for (axis, (low, high)), signed, given, narrow in product(ranges.items(), *[(False, True)] * 3):
        settings = {"input_min": low, "input_max": high, "signed_input": signed, "range_given": given}
        settings |= {"narrow_range": narrow, "axis": axis, "num_bits": 6}
        yield op("QuantizeAndDequantizeV3", x, **settings)
        if axis == -1 or not given:
            yield op("QuantizeAndDequantizeV2", x, round_mode="HALF_UP", **settings)
            yield op("QuantizeAndDequantizeV4", x, **settings)
    for (axis, (low, high)), dtype, mode, narrow in product(
        ranges.items(), (tf.qint8, tf.quint8, tf.qint16), ("MIN_COMBINED", "MIN_FIRST", "SCALED"), (False, True)
    ):
        if (mode != "MIN_FIRST" or axis == -1) and (mode == "SCALED" or not narrow):
            settings = {"mode": mode, "narrow_range": narrow, "axis": axis}

            def there_and_back(x, low=low, high=high, dtype=dtype, settings=settings):
                codes, low, high = raw.QuantizeV2(input=x, min_range=low, max_range=high, T=dtype, **settings)
                return raw.Dequantize(input=codes, min_range=low, max_range=high, **settings), low, high

            # Where oneDNN takes this setting over, it may round to the neighbouring code.
            tolerance = 0.016 if (dtype, mode) == (tf.quint8, "MIN_FIRST") else 2e-4
            yield case(f"quantising to {dtype.name} {settings}", there_and_back, x, free=(0,), tolerance=tolerance)


CASES = [*convolutions(), *pools(), *products(), *norms(), *images(), *quantizations()]
