"""Small programs, written with Paddle's own functions, that cover each lowering's settings."""

import itertools

import numpy as np
import paddle
import paddle.nn.functional as F  # noqa: N812
from paddle.vision import ops as vision

IS_JSON = paddle.__version__ >= "3"
CASES = {}
RANDOM = np.random.default_rng(0)


def real(*shape):
    return RANDOM.standard_normal(shape).astype("float32")


def positive(*shape):
    return RANDOM.uniform(0.1, 0.9, shape).astype("float32")


def whole(low, high, *shape):
    return RANDOM.integers(low, high, shape)


def weight(array):
    start = paddle.nn.initializer.Assign(array)
    return paddle.static.create_parameter(list(array.shape), array.dtype.name, default_initializer=start)


def case(function, *inputs, name="", **settings):
    """A case for each combination of the settings, each of which is a list of values."""
    for values in itertools.product(*settings.values()):
        chosen = dict(zip(settings, values, strict=True))
        title = f"{name or function.__name__}-{len(CASES)}-{chosen}".replace(" ", "")
        CASES[title] = (lambda *given, chosen=chosen: function(*given, **chosen)), inputs


def cases(*inputs, **functions):
    for name, function in functions.items():
        case(function, *inputs, name=name)


def variable(dtype="float32"):
    block = paddle.static.default_main_program().current_block()
    return block.create_var(name=paddle.utils.unique_name.generate("made"), dtype=dtype)


def append(op, inputs, outputs, attributes):
    paddle.static.default_main_program().current_block().append_op(
        type=op, inputs=inputs, outputs=outputs, attrs=attributes
    )


def legacy(op, inputs, outputs=("Out",), **attributes):
    """An operator that only the binary program has, or that no function writes."""
    made = {slot: variable() for slot in outputs}
    append(op, inputs, made, attributes)
    return made[outputs[0]]


X, CUBE, ROWS = real(2, 4, 7, 8), real(1, 4, 5, 4, 6), real(3, 5)
LAYOUTS = ["NCHW", "NHWC"]
SQUARE = real(2, 4, 6, 4)

# Windows
PADDINGS = [0, [1, 2], [0, 1, 2, 1], "SAME", "VALID"]
case(F.conv2d, X, real(6, 2, 3, 2), groups=[2], stride=[1, [2, 3]], padding=PADDINGS, dilation=[1, 2])
case(F.conv2d, SQUARE, real(4, 1, 3, 3), real(4), groups=[4], padding=[1], data_format=LAYOUTS)
case(F.conv1d, real(2, 4, 9), real(3, 4, 3), real(3), stride=[2], padding=[1, "SAME"])
case(F.conv3d, CUBE, real(2, 4, 2, 3, 2), stride=[[1, 2, 2]], padding=[1, "SAME"])
case(F.conv2d_transpose, X, real(4, 3, 3, 2), groups=[1, 2], stride=[1, [2, 3]], padding=PADDINGS)
case(F.conv2d_transpose, SQUARE, real(4, 1, 3, 3), stride=[2], output_padding=[1], dilation=[1, 2], data_format=LAYOUTS)
case(F.conv2d_transpose, X, real(4, 1, 3, 3), groups=[4], stride=[2], output_size=[[16, 17]])
case(F.conv3d_transpose, CUBE, real(4, 2, 2, 3, 2), stride=[2], padding=[0, 1])
case(
    F.max_pool2d, X, kernel_size=[3, [2, 3]], stride=[2], padding=[0, 1, [0, 1, 1, 0], "SAME"], ceil_mode=[False, True]
)
case(
    F.avg_pool2d,
    X,
    kernel_size=[3],
    stride=[2, [3, 2]],
    padding=[0, 1],
    ceil_mode=[False, True],
    exclusive=[False, True],
)
case(F.avg_pool2d, real(1, 2, 1, 6), kernel_size=[2], exclusive=[False, True])
case(F.max_pool2d, real(1, 2, 1, 6), kernel_size=[2])
case(F.avg_pool2d, SQUARE, kernel_size=[3], stride=[2], padding=["SAME"], data_format=LAYOUTS)
case(F.max_pool2d, X, kernel_size=[3], stride=[2], padding=[0, 1], return_mask=[True])
case(F.max_pool3d, CUBE, kernel_size=[2], ceil_mode=[False, True])
case(F.avg_pool3d, CUBE, kernel_size=[3], stride=[2], padding=[1], exclusive=[False, True])
case(F.adaptive_avg_pool2d, X, output_size=[1, [3, 4], [None, 2]], data_format=LAYOUTS)
case(F.adaptive_max_pool2d, X, output_size=[1, [3, 4]])
case(F.unfold, X, kernel_sizes=[[2, 3]], strides=[1, 2], paddings=[0, [1, 0, 2, 1]], dilations=[1, 2])
cases(
    real(1, 4, 5, 5),
    real(1, 36, 5, 5),
    real(2, 4, 3, 3),
    positive(1, 18, 5, 5),
    deformable=lambda x, moves, w, mask: vision.deform_conv2d(x, moves, w, None, 1, 1, 1, 2, 1, mask),
)

# Products
case(paddle.matmul, real(2, 4, 4), real(4, 4), transpose_x=[False, True], transpose_y=[False, True])
case(F.linear, real(2, 3, 5), real(5, 4), real(4))
case(paddle.bmm, real(2, 3, 4), real(2, 4, 5))
case(paddle.mv, ROWS, real(5))
case(paddle.dot, ROWS, real(3, 5))
case(paddle.addmm, real(3, 2), ROWS, real(5, 2), alpha=[0.5], beta=[2.0])
cases(real(2, 3, 4), real(2, 5, 4), einsum=lambda x, y: paddle.einsum("bik,bjk->bij", x, y))
case(F.embedding, whole(0, 5, 2, 6), real(5, 3), padding_idx=[None, 2, -1])


def recurrent(x, lengths=None, *, mode, directions):
    rows, cells = 3 * {"LSTM": 4, "GRU": 3}.get(mode, 1), range(2 * directions)
    widths = [width for cell in cells for width in (4 if cell < directions else 3 * directions, 3)]
    weights = [*(weight(real(rows, width) / 2) for width in widths), *(weight(real(rows)) for _ in widths)]
    states = [weight(real(len(cells), 2, 3)) for _ in range(1 + (mode == "LSTM"))]
    if IS_JSON:
        seed = paddle.full([1], 0, "uint8")
        steps, _, last = paddle._C_ops.rnn(
            x, states, weights, lengths, seed, 0.0, directions == 2, 4, 3, 2, mode, 0, True
        )
        return [steps, *last]
    inputs = {"Input": x, "PreState": states, "WeightList": weights} | (
        {} if lengths is None else {"SequenceLength": lengths}
    )
    made = {
        "Out": variable(),
        "State": [variable() for _ in states],
        "Reserve": variable(),
        "DropoutState": variable("uint8"),
    }
    sizes = {"input_size": 4, "hidden_size": 3, "num_layers": 2}
    append("rnn", inputs, made, sizes | {"is_bidirec": directions == 2, "mode": mode, "is_test": True})
    return [made["Out"], *made["State"]]


for given in ([real(5, 2, 4)], [real(5, 2, 4), np.array([5, 3], "int32")]):
    case(recurrent, *given, mode=["LSTM", "GRU", "RNN_TANH", "RNN_RELU"], directions=[1, 2])

# Normalisations and activations
case(F.batch_norm, SQUARE, real(4), positive(4), real(4), real(4), epsilon=[0.0009], data_format=LAYOUTS)
cases(X, real(56), real(56), layer_norm=lambda x, scale, bias: F.layer_norm(x, [7, 8], scale, bias, 0.0009))
cases(X, real(4), real(4), instance_norm=lambda x, scale, bias: F.instance_norm(x, weight=scale, bias=bias))
case(lambda x, data_format: paddle.nn.GroupNorm(2, 4, data_format=data_format)(x), SQUARE, data_format=LAYOUTS)
case(F.normalize, X, p=[1, 2, 3], axis=[1])
case(F.local_response_norm, X, size=[3], alpha=[0.1])
case(F.softmax, X, axis=[1, -1])
case(F.log_softmax, X, axis=[1])
ACTIVATIONS = "relu relu6 sigmoid log_sigmoid tanh swish silu softsign mish hardswish hardsigmoid tanhshrink selu"
for title in ACTIVATIONS.split():
    case(getattr(F, title), 4 * ROWS, name=title)
case(F.hardtanh, ROWS, min=[-0.5], max=[0.3])
case(F.leaky_relu, ROWS, negative_slope=[0.2])
case(F.elu, ROWS, alpha=[0.5])
case(F.celu, ROWS, alpha=[0.5])
case(F.gelu, 2 * ROWS, approximate=[False, True])
case(F.hardshrink, ROWS, threshold=[0.3])
case(F.softshrink, ROWS, threshold=[0.3])
case(F.softplus, ROWS, beta=[1, 2], threshold=[20, 1])
case(F.thresholded_relu, ROWS, threshold=[0.3])
case(paddle.stanh, ROWS)
case(paddle.logit, positive(3, 5), eps=[None, 0.3])
case(F.maxout, SQUARE, groups=[2], axis=[1, 3])
for slopes in (real(1), real(4)):
    case(F.prelu, SQUARE, slopes, data_format=LAYOUTS)
case(F.dropout, ROWS, p=[0.3], training=[False], mode=["upscale_in_train", "downscale_in_infer"])

# Arithmetic
UNARY = "abs sign floor ceil trunc square exp expm1 erf sin cos tan atan sinh cosh asinh isnan isinf isfinite"
for title in UNARY.split():
    case(getattr(paddle, title), 2 * ROWS, name=title)
for title in ["sqrt", "rsqrt", "reciprocal", "log", "log1p", "log2", "log10", "asin", "acos", "atanh"]:
    case(getattr(paddle, title), positive(3, 5), name=title)
case(paddle.round, np.array([-2.5, -1.5, -0.4, 0.5, 1.5, 2.5, 2.6], "float32"), name="round")
BINARY = "add subtract multiply divide maximum minimum remainder floor_divide equal not_equal less_than less_equal"
for title in f"{BINARY} greater_than greater_equal".split():
    case(getattr(paddle, title), whole(-9, 9, 4, 6), np.array([-4, -3, -1, 2, 3, 5]), name=title)
    if title != "floor_divide":
        case(getattr(paddle, title), ROWS, real(3, 1), name=title)
for title in ["logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"]:
    case(getattr(paddle, title), ROWS > 0, real(3, 5) > 0, name=title)
cases(whole(-9, 9, 8), whole(0, 9, 8), bits=lambda x, y: paddle.bitwise_not(paddle.bitwise_xor(x, y)))
cases(positive(3, 5), ROWS, power=paddle.pow, atan2=paddle.atan2, add_n=lambda x, y: paddle.add_n([x, y, x]))
cases(ROWS, real(3, 5), where=lambda x, y: paddle.where(x > 0, x, y), lerp=lambda x, y: paddle.lerp(x, y, 0.3))
case(paddle.scale, ROWS, scale=[1.0, 2.5], bias=[0.0, 1.5], bias_after_scale=[False, True])
case(paddle.scale, whole(-9, 9, 6), scale=[2.0], bias=[3.0])
case(paddle.pow, positive(3, 5), y=[2, 0.5])
case(paddle.clip, ROWS, min=[None, -0.5], max=[None, 0.5])
case(paddle.clip, whole(-9, 9, 6), min=[0])
cases(ROWS, positive(1), clip=lambda x, top: paddle.clip(x, -top, top), scale=paddle.scale)
case(paddle.cast, 4 * ROWS, dtype=["int32", "bool", "float64"])
cases(ROWS, masked_fill=lambda x: paddle.masked_fill(x, x > 0, 2.0), increment=lambda x: paddle.increment(x.sum(), 2))

# Reductions
for title in ["sum", "mean", "max", "min", "amax", "amin", "prod", "logsumexp"]:
    case(getattr(paddle, title), real(2, 3, 4), name=title, axis=[None, [0, -1]], keepdim=[False, True])
for title in ("all", "any", "sum"):
    case(getattr(paddle, title), ROWS > 0, name=title, axis=[None, 1])
case(paddle.sum, whole(0, 9, 3, 2).astype("int32"), axis=[0], dtype=[None, "float32"])
case(paddle.linalg.norm, ROWS, p=[1, 2, np.inf], axis=[None, 1], keepdim=[False, True])
case(paddle.argmax, X, axis=[None, 1], keepdim=[False, True], dtype=["int32"])
case(paddle.argmin, X, axis=[-1])
case(paddle.topk, ROWS, k=[2], axis=[0, -1], largest=[False, True])
case(paddle.argsort, ROWS, axis=[0, 1], descending=[False, True])
case(paddle.cumsum, ROWS, axis=[None, 1])

# Moving elements
case(paddle.reshape, X, shape=[[0, -1, 4], [-1]])
case(paddle.flatten, X, start_axis=[0, 1], stop_axis=[2, -1])
case(paddle.squeeze, real(2, 1, 3, 1), axis=[None, 1, [2, -1]])
case(paddle.unsqueeze, ROWS, axis=[-1, [0, 2], [2, 0], [-1, -1]])
case(paddle.transpose, X, perm=[[0, 2, 3, 1]])
case(paddle.expand, real(3, 1), shape=[[2, -1, 4]])
case(paddle.tile, ROWS, repeat_times=[[2], [2, 1, 3]])
case(paddle.split, X, num_or_sections=[2, [1, -1, 2]], axis=[1, -1])
case(paddle.flip, X, axis=[[1, -1]])
case(paddle.roll, X, shifts=[[1, -3]], axis=[[1, 2]])
case(paddle.roll, ROWS, shifts=[4])
case(paddle.repeat_interleave, ROWS, repeats=[2], axis=[None, 1])
case(paddle.crop, X, shape=[[1, -1, 3, 4]], offsets=[[1, 1, 2, 0]])
for function in (paddle.tril, paddle.triu):
    case(function, X, diagonal=[-1, 2])
for function in (paddle.unstack, paddle.unbind):
    case(function, ROWS, axis=[0, 1])
case(F.pad, SQUARE, pad=[[1, 2, 0, 3]], mode=["constant", "reflect", "replicate", "circular"], data_format=LAYOUTS)
case(F.pad, ROWS, pad=[[1, 2, 0, 3]], value=[1.5])
cases(ROWS, real(3, 5), concat=lambda *x: paddle.concat(x, -1), stack=lambda *x: paddle.stack(x, 1))
cases(real(1, 5), ROWS, expand_as=paddle.expand_as)
cases(real(3), real(4), meshgrid=paddle.meshgrid)
cases(
    X,
    slices=lambda x: [x[:, 1:3, -4:], x[1, :, -1], x[..., ::2], x[:, ::-1], x[:, :, 5:1:-2], x[:, None, 1:99]],
    computed_shape=lambda x: x.reshape([paddle.shape(x)[0] * 2, -1, paddle.shape(x)[3]]),
    computed_slice=lambda x: x[:, :, : paddle.shape(x)[1]],
    computed_tile=lambda x: paddle.tile(x, [1, 1, paddle.shape(x)[0], 1]),
    computed_axis=lambda x: paddle.concat([x, x], paddle.full([1], 2, "int32")),
    computed_split=lambda x: paddle.split(x, [paddle.shape(x)[1:2], 3], 2),
    numel=paddle.numel,
)
cases(X, np.array([2]), slice_by_data=lambda x, at: [paddle.slice(x, [2], at, at + 3), x[:, at[0]]])
cases(X, np.array([2]), reshape_by_data=lambda x, size: x.reshape([size[0], -1]), top_by_data=paddle.topk)


def written(x, value, at, part):
    index = {
        "row": (1,),
        "last": (slice(None), -1),
        "box": (slice(0, 1), slice(1, 4, 2), 2),
        "computed": (slice(None), at[0]),
    }[part]
    return [paddle.static.setitem(x + 0, index, each) for each in (value, 2.5)] + [at + 0]


case(written, X, real(8), np.array([2]), part=["row", "last", "box", "computed"])
case(paddle.gather, ROWS, np.array([2, 0, 2]), axis=[0, 1])
case(paddle.gather, ROWS, np.array([[2], [0]]))
case(paddle.index_select, ROWS, np.array([2, 0]), axis=[1])
case(paddle.gather_nd, X, whole(0, 2, 3, 2))
case(paddle.index_sample, ROWS, whole(0, 5, 3, 2))
case(paddle.take_along_axis, ROWS, whole(0, 5, 3, 2), axis=[1])
case(paddle.put_along_axis, ROWS, whole(0, 5, 3, 1), real(3, 1), axis=[1], reduce=["assign", "add", "mul"])
case(paddle.scatter, ROWS, np.array([2, 0]), real(2, 5), overwrite=[True])
case(paddle.scatter, ROWS, np.array([2, 0, 2]), real(3, 5), overwrite=[False])
case(paddle.scatter_nd_add, ROWS, np.array([[1], [1]]), real(2, 5))
cases(ROWS, np.array([4, 0]), real(3, 2), index_add=lambda x, at, value: paddle.index_add(x, at, 1, value))
cases(ROWS, nonzero=lambda x: paddle.nonzero(x > 0), masked_select=lambda x: paddle.masked_select(x, x > 0))
case(F.one_hot, whole(0, 4, 2, 3), num_classes=[4])
case(F.sequence_mask, np.array([1, 3]), maxlen=[4], dtype=["float32", "int64"])
cases(
    ROWS,
    full=lambda x: [
        x + paddle.full([3, 1], 1.5),
        paddle.full(paddle.shape(x), 7, "int64"),
        paddle.full_like(x, -np.inf),
    ],
    zeros=lambda x: [paddle.zeros_like(x, "int32"), paddle.ones([paddle.shape(x)[0], 2], "bool")],
    listed=lambda x: [x + paddle.assign(positive(3, 5)), paddle.assign(np.array([[1, 2**40]]))],
    arange=lambda x: [x + paddle.arange(0.5, 3, 0.5, "float32"), paddle.arange(paddle.shape(x)[1])],
    linspace=lambda x: x + paddle.linspace(-1, 2, 5),
    eye=lambda x: x + paddle.eye(3, 5),
)

# Images
SIZES = [[14, 16], [5, 11], [1, 3]]
case(F.interpolate, X, size=SIZES, mode=["nearest"])
case(F.interpolate, X, scale_factor=[2, 0.5, [1.5, 3], 1.7], mode=["nearest", "bilinear", "bicubic"])
case(F.interpolate, X, size=SIZES, mode=["bilinear"], align_corners=[False, True], align_mode=[0, 1])
case(F.interpolate, X, size=SIZES[:2], mode=["bicubic"], align_corners=[False, True])
case(F.interpolate, X, scale_factor=[2], mode=["nearest", "bilinear"], data_format=["NHWC"])
case(F.interpolate, CUBE, scale_factor=[2], mode=["nearest", "trilinear"], data_format=["NCDHW"])
case(F.interpolate, real(1, 2, 5), size=[[9]], mode=["linear"], data_format=["NCW"])
cases(X, real(1, 1, 9, 5), resize_like=lambda x, y: F.interpolate(x, paddle.shape(y)[2:], mode="bilinear"))
cases(X, np.array([9, 5], "int32"), resize_by_data=lambda x, size: F.interpolate(x, size, mode="bilinear"))
case(F.pixel_shuffle, SQUARE, upscale_factor=[2], data_format=LAYOUTS)
case(F.pixel_unshuffle, SQUARE, downscale_factor=[2], data_format=LAYOUTS)
case(F.channel_shuffle, SQUARE, groups=[2], data_format=LAYOUTS)
BORDERS = ["zeros", "border", "reflection"]
case(
    F.grid_sample, X, real(2, 3, 4, 2), mode=["bilinear", "nearest"], padding_mode=BORDERS, align_corners=[False, True]
)
case(F.affine_grid, real(2, 2, 3), out_shape=[[2, 1, 3, 4]], align_corners=[False, True])

# Detection
IMAGES = np.array([[96, 128], [64, 80]], "int32")
YOLO = {"anchors": [[10, 13, 30, 61]], "class_num": [3], "conf_thresh": [0.3], "downsample_ratio": [32]}
case(vision.yolo_box, real(2, 16, 3, 4), IMAGES, **YOLO, clip_bbox=[False, True], scale_x_y=[1.0, 1.2])
case(vision.yolo_box, real(2, 18, 3, 4), IMAGES, **YOLO, iou_aware=[True], iou_aware_factor=[0.4])
PRIORS = {"min_sizes": [[8.0, 12.0]], "max_sizes": [None, [16.0, 20.0]], "aspect_ratios": [[2.0]], "flip": [True]}
case(vision.prior_box, X, real(2, 3, 28, 40), **PRIORS, clip=[False, True], min_max_aspect_ratios_order=[False, True])
case(vision.prior_box, X, real(2, 3, 28, 40), min_sizes=[[8.0]], steps=[[3.0, 5.0]], offset=[0.25])


def boxes(*shape, size=1):
    corners = positive(*shape, 2)
    return size * np.concatenate([corners, corners + positive(*shape, 2)], -1)


DECODING = {"code_type": ["decode_center_size"], "box_normalized": [False, True], "axis": [0, 1]}
case(vision.box_coder, boxes(3), positive(3, 4), real(3, 3, 4), **DECODING)
case(
    lambda priors, x, **rest: vision.box_coder(priors, [0.1, 0.1, 0.2, 0.2], x, **rest),
    boxes(3),
    real(3, 3, 4),
    **DECODING,
)
REGIONS = boxes(3, size=6), np.array([1, 2], "int32")
case(vision.roi_align, X, *REGIONS, output_size=[2], spatial_scale=[0.5], sampling_ratio=[-1, 2], aligned=[False, True])
case(vision.nms, boxes(12), iou_threshold=[0.3])


def multiclass_nms(candidates, scores, nms_top_k, keep_top_k, normalized, background_label):
    if IS_JSON:
        settings = 0.2, nms_top_k, keep_top_k, 0.4, normalized, 1.0, background_label
        return paddle._C_ops.multiclass_nms3(candidates, scores, None, *settings)
    made = {"Out": variable(), "Index": variable("int32"), "NmsRoisNum": variable("int32")}
    limits = {"nms_top_k": nms_top_k, "keep_top_k": keep_top_k, "score_threshold": 0.2, "nms_threshold": 0.4}
    rest = {"normalized": normalized, "background_label": background_label}
    append("multiclass_nms3", {"BBoxes": candidates, "Scores": scores}, made, limits | rest)
    return list(made.values())


LIMITS = {"nms_top_k": [-1, 4], "keep_top_k": [-1, 5], "normalized": [False, True], "background_label": [-1, 0]}
case(multiclass_nms, boxes(2, 12, size=5), positive(2, 3, 12), **LIMITS)


# Control
def branches(x, sign):
    kernel = weight(real(5, 5))
    return paddle.static.nn.cond(x.sum() * sign > 0, lambda: [x @ kernel, x + 1], lambda: [F.relu(x), x])


def loop(x, start):
    kernel, limit = weight(real(5, 5)), paddle.full([1], 4, "int64")

    def step(count, state):
        return count + 1, paddle.static.nn.cond(count < 2, lambda: F.tanh(state @ kernel) + x, lambda: state * 2)

    return paddle.static.nn.while_loop(lambda count, _: count < limit, step, [paddle.full([1], start, "int64"), x + 0])


case(branches, ROWS, sign=[1, -1])
case(loop, ROWS, start=[0, 3, 7])


def quantized(x, bits, axis, rounding):
    scale = weight(positive(1) + 1 if axis == -1 else positive(x.shape[axis]) + 1)
    zero = weight(np.zeros(scale.shape, "float32"))
    if IS_JSON:
        settings = axis, bits, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1, rounding, True, False
        # Paddle 3.3 runs a JSON program's dequantize_linear with the kernel that quantises, so it can't judge that.
        return paddle._C_ops.quantize_linear(x, scale, zero, scale + 0, scale + 0, *settings)[0]
    for op in ("quantize_linear", "dequantize_linear"):
        inputs = {"X": x, "Scale": scale, "ZeroPoint": zero}
        x = legacy(op, inputs, ["Y"], quant_axis=axis, bit_length=bits, round_type=rounding)
    return x


case(quantized, X, bits=[8, 4], axis=[-1, 0, 1], rounding=[0, 1])


def old(op, *inputs, outputs=("Out",), **settings):
    """`inputs` are pairs of a slot and an array."""
    slots, arrays = inputs[::2], inputs[1::2]

    def run(*given, **chosen):
        return legacy(op, dict(zip(slots, given, strict=True)), outputs, **chosen)

    if not IS_JSON:
        case(run, *arrays, name=op, **settings)


old("mul", "X", real(2, 3, 4), "Y", real(12, 5))
old("mul", "X", real(2, 3, 4), "Y", real(2, 2, 5, 3), x_num_col_dims=[2], y_num_col_dims=[2])
old("matmul", "X", real(2, 4, 4), "Y", real(4, 4), transpose_X=[False, True], transpose_Y=[True], alpha=[0.5])
old("fc", "Input", real(2, 3, 4), "W", real(12, 5), "Bias", real(5), activation_type=["", "relu"])
old("elementwise_add", "X", X, "Y", real(4), axis=[1])
old("elementwise_sub", "X", real(4, 7), "Y", X, axis=[1])
old("elementwise_mul", "X", X, "Y", real(2, 4), axis=[0])
old("affine_channel", "X", SQUARE, "Scale", real(4), "Bias", real(4), data_layout=LAYOUTS)
old("lrn", "X", X, outputs=["Out", "MidOut"], n=[3], alpha=[0.1])
old("norm", "X", X, outputs=["Out", "Norm"], axis=[1])
old("prelu", "X", X, "Alpha", real(1, 4, 7, 8), mode=["element"])
old("soft_relu", "X", 3 * ROWS, threshold=[2.0])
old("flatten2", "X", X, outputs=["Out", "XShape"], axis=[0, 2])
old("reshape", "X", X, shape=[[0, -1]])
old("transpose", "X", ROWS, axis=[[1, 0]])
old("expand", "X", ROWS, expand_times=[[2, 3]])
old("lookup_table", "Ids", whole(0, 3, 4, 1), "W", ROWS, padding_idx=[-1, 1])
old("top_k", "X", ROWS, outputs=["Out", "Indices"], k=[2])
old("shuffle_channel", "X", X, group=[2])
old("pool2d", "X", X, ksize=[[2, 2]], pooling_type=["max", "avg"], global_pooling=[True])
old("fill_constant_batch_size_like", "Input", ROWS, shape=[[2, -1]], output_dim_idx=[1], value=[1.5])
for method in ("nearest", "bilinear"):
    for op, scale in ((f"{method}_interp", 1.7), (f"{method}_interp_v2", [1.7, 1.7])):
        old(op, "X", X, interp_method=[method], scale=[scale], align_corners=[False, True], align_mode=[0, 1])
SCALED = ["Out", "OutScale"]
for op in ("fake_quantize", "fake_quantize_dequantize"):
    old(f"{op}_abs_max", "X", X, outputs=SCALED, bit_length=[8, 4])
    old(f"{op}_moving_average_abs_max", "X", X, "InScale", positive(1) + 1, outputs=SCALED, is_test=[True])
old("fake_channel_wise_quantize_dequantize_abs_max", "X", X, outputs=SCALED, quant_axis=[0, 1])
old("fake_quantize_range_abs_max", "X", X, "InScale", positive(1) + 1, outputs=SCALED, is_test=[True])
old("fake_dequantize_max_abs", "X", X, "Scale", positive(1), max_range=[127.0])
old("fake_channel_wise_dequantize_max_abs", "X", SQUARE, "Scales", positive(4), quant_axis=[1], quant_bits=[[8]])
old("moving_average_abs_max_scale", "X", X, outputs=SCALED, is_test=[True])
