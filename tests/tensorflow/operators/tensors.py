"""Arithmetic, reductions, shapes, slices and indexing, in many settings."""

import random
from itertools import product

import numpy as np

from tests.tensorflow.operators.oracle import case, flags, floats, integers, op, raw, tf

ANYWHERE = """Relu Relu6 LeakyRelu Elu Selu Sigmoid Tanh Softplus Softsign Abs Neg Sign Floor Ceil Round Rint Square
    Reciprocal Inv Exp Expm1 Erf Erfc Sin Cos Tan Atan Sinh Cosh Asinh Identity Snapshot StopGradient PreventGradient
    ZerosLike OnesLike Shape Size Rank DeepCopy GuaranteeConst"""
FOR_ALL_TYPES = """Add AddV2 Sub Mul Div TruncateDiv FloorDiv FloorMod Mod TruncateMod Maximum Minimum SquaredDifference
    Equal NotEqual Less LessEqual Greater GreaterEqual"""


def arithmetic():
    x = np.concatenate([floats(2, 4, low=-7, high=7), np.float32([[0.5, 1.5, -2.5, 3]])])
    for name in ANYWHERE.split():
        yield op(name, x)
    for name in ("Sqrt", "Rsqrt", "Log", "Log1p", "Asin", "Acos", "Atanh"):
        yield op(name, floats(3, 4, low=0.1, high=0.9))
    yield op("Acosh", floats(3, 4, low=1))
    yield op("LeakyRelu", x, alpha=1.5)
    yield op("CheckNumerics", x, message="bad")
    for name in ("IsNan", "IsInf", "IsFinite"):
        yield op(name, np.float32([1, np.inf, -np.inf, np.nan, 3e38]))
    for name in ("Abs", "Neg", "Sign", "Square", "Relu", "Invert", "OnesLike"):
        yield op(name, integers(3, 4, low=-5))
    for name, dtype in product(FOR_ALL_TYPES.split(), ("float32", "int32", "int64")):
        dividends, divisors = np.array([[7, -7, 3], [0, -8, 9]], dtype), np.array([2, -3, 3], dtype)
        yield op(name, dividends, divisors)
        yield case(
            f"{name} of known {dtype}", lambda x, n=name, a=dividends, b=divisors: (getattr(raw, n)(x=a, y=b), x), x
        )
    zeros = np.float32([[0, 1, 2], [0, 0, 3]]), np.float32([0, 2, 0.5])
    for name in ("DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py", "Pow", "ApproximateEqual"):
        yield op(name, zeros[0], np.stack([zeros[1]] * 2))
    yield op("RealDiv", x, floats(4))
    yield op("Atan2", x, floats(4))
    yield op("Equal", x, floats(3), incompatible_shape_error=False, free=())
    yield op("NotEqual", x, x, incompatible_shape_error=False)
    for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"):
        yield op(name, integers(3, 4, low=-90, high=90), integers(4, high=9))
    for name in ("LogicalAnd", "LogicalOr"):
        yield op(name, flags(3, 4), flags(4))
    yield op("LogicalNot", flags(3, 4))
    for shape in [(), (3,), (3, 4)]:
        yield op("Select", flags(*shape), x, -x)
    yield op("SelectV2", flags(4), x, floats())
    yield op("ClipByValue", x, clip_value_min=-1.0, clip_value_max=2.0)
    yield op("ClipByValue", x, np.float32(-1), np.float32(2))
    yield op("Bucketize", x, boundaries=[-1, 0.5, 3])
    for name in ("LowerBound", "UpperBound"):
        yield op(name, np.sort(integers(2, 6)), integers(2, 4))
    yield case("AddN", lambda *parts: raw.AddN(inputs=parts), x, x, -x, free=(0,))
    for source, target in product(("float32", "int32", "bool", "uint8"), ("float16", "int64", "bool", "float64")):
        yield op("Cast", abs(x).astype(source), DstT=tf.as_dtype(target))
    yield op("Cast", x, DstT=tf.int32)
    yield op("Bitcast", integers(3, low=-5), type=tf.uint32)


def reductions():
    x = floats(2, 3, 4)
    for name, axis, keeps in product(
        ["Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm", "All", "Any"], ([1], [0, -1], [], 2), (False, True)
    ):
        yield op(name, x > 0 if name in ("All", "Any") else x, axis=axis, keep_dims=keeps)
    for name in ("Sum", "Mean", "Prod", "Max"):
        yield op(name, integers(2, 3, 4, low=-5), axis=[1])
    for name, axis, dtype in product(("ArgMax", "ArgMin"), (0, -1), (tf.int32, tf.int64)):
        yield op(name, x, dimension=axis, output_type=dtype)
    yield op("TopKV2", x, k=2)
    yield op("TopKV2", x, k=4, index_type=tf.int64)
    for exclusive, reverse in product((False, True), repeat=2):
        yield op("Cumsum", x, axis=1, exclusive=exclusive, reverse=reverse)
    for function in ("Sum", "Prod", "Max", "Min"):
        yield op(f"UnsortedSegment{function}", floats(5, 2), np.int32([2, 0, -1, 2, 0]), num_segments=4)
    for function in ("Sum", "Prod"):
        yield op(f"Segment{function}", floats(5, 2), segment_ids=[0, 0, 2, 3, 3])
    matrix = floats(4, 5)
    yield case("moments", lambda x: tf.nn.moments(x, [1, 2]), x, free=(0, 1))
    yield case("l2_normalize", lambda x: tf.math.l2_normalize(x, -1), x, free=(0,))
    yield case("tensordot", lambda x: tf.tensordot(x, matrix, 1), x, free=(0, 1))


def shapes():
    x = floats(2, 3, 4)
    for shape in ([-1], [4, -1, 2], [2, 12]):
        yield op("Reshape", x, shape=shape)
    yield op("Reshape", floats(1, 1), shape=np.zeros(0, "int32"))
    yield op("Reshape", x, np.int64([6, 4]), free=())
    yield op("Squeeze", floats(2, 1, 3, 1), free=())
    yield op("Squeeze", floats(2, 1, 3, 1), axis=[-1])
    yield op("ExpandDims", x, axis=-1)
    yield op("Transpose", x, perm=[2, 0, 1])
    yield op("ConjugateTranspose", x, perm=[1, 0, 2])
    yield op("Shape", x, out_type=tf.int64)
    yield op("EnsureShape", x, shape=[2, None, 4])
    yield op("BroadcastTo", floats(3, 1), shape=[2, 3, 4])
    yield op("BroadcastArgs", np.int32([3, 1]), np.int32([2, 1, 4]), free=())
    yield op("InvertPermutation", np.int32([2, 0, 3, 1]))
    yield op("DataFormatVecPermute", np.int32([2, 5, 6, 3]), src_format="NHWC", dst_format="NCHW", free=())
    yield op("Fill", floats(), dims=[2, 3])
    yield op("Empty", np.int32([2, 3]), dtype=tf.float32, init=True, free=())
    yield op("LinSpace", floats(), floats(), num=5)
    yield op("LinSpace", floats(), floats(), num=1)
    yield op("Range", np.int32(2), np.int32(9), np.int32(3))
    yield op("Tile", x, multiples=[2, 1, 3])
    yield op("Tile", x, np.int32([2, 1, 3]), free=())
    yield op("Unpack", x, num=3, axis=1)
    yield op("Split", x, axis=-1, num_split=2)
    yield op("SplitV", x, size_splits=[1, -1, 2], axis=2, num_split=3)
    yield op("ReverseV2", x, axis=[0, -1])
    yield op("Reverse", x, dims=[False, True, True])
    yield op("ReverseSequence", x, np.int64([3, 1]), seq_dim=2)
    yield op("Roll", x, shift=[1, -5], axis=[0, 2])
    yield op("Roll", x, np.int32(2), axis=1)
    amounts = [[0, 1], [2, 0], [1, 3]]
    yield op("Pad", x, paddings=amounts)
    yield op("Pad", x, np.int32(amounts), free=())
    yield op("PadV2", x, paddings=amounts, constant_values=1.5)
    yield op("PadV2", x, floats(), paddings=amounts)
    for mode in ("REFLECT", "SYMMETRIC"):
        yield op("MirrorPad", x, paddings=amounts, mode=mode)
    for name, build in {
        "ShapeN": lambda x: raw.ShapeN(input=[x, x[0]]),
        "IdentityN": lambda x: raw.IdentityN(input=[x, x > 0]),
        "Pack": lambda x: raw.Pack(values=[x, -x], axis=-2),
        "ConcatV2": lambda x: raw.ConcatV2(values=[x, x[:, :1], x], axis=-2),
        "Concat": lambda x: raw.Concat(concat_dim=0, values=[x, x]),
        "flatten": lambda x: tf.reshape(x, [tf.shape(x)[0], tf.reduce_prod(tf.shape(x)[1:])]),
        "a range of the size": lambda x: tf.range(0, tf.size(x), 5),
        "a range of reals": lambda x: x[0, 0, 0] + tf.range(0.0, 1.0, 0.1),
        "a mask of lengths": lambda x: tf.sequence_mask([1, 3], tf.shape(x)[1]),
        "frames": lambda x: tf.signal.frame(x, 2, 1),
        "repeat": lambda x: tf.repeat(x, 2, axis=1),
        "eye": lambda x: tf.eye(tf.shape(x)[0]),
        "an inverted order": lambda x: tf.transpose(x, tf.math.invert_permutation([2, 0, 1])),
        "DynamicStitch": lambda x: raw.DynamicStitch(indices=[[0, 2], 1, [2, 3]], data=[x[:2], x[0], -x[:2]]),
        "ParallelDynamicStitch": lambda x: raw.ParallelDynamicStitch(indices=[[1], [0]], data=[x[:1], -x[:1]]),
        "AccumulateNV2": lambda x: raw.AccumulateNV2(inputs=[x, x * x], shape=x.shape),
        "Print": lambda x: raw.Print(input=x, data=[tf.shape(x)], first_n=0),
        "sort": lambda x: tf.sort(x, 1),
        "an assertion": lambda x: tf.tuple([x], control_inputs=[tf.Assert(tf.size(x) > 0, [x])]),
    }.items():
        yield case(name, build, x, free=(0,))


def slices():
    x, draw = floats(4, 5, 6), random.Random(0)
    yield op("Slice", x, begin=[1, 0, 2], size=[2, -1, 3])
    yield op("Slice", x, np.int32([1, 0, 2]), size=[2, -1, 3], free=())
    yield op("StridedSlice", x, np.int32([1, -2]), np.int32([3, 0]), strides=[1, -1], free=())
    for _ in range(120):
        count = draw.randint(1, 3)
        settings = {name: [draw.randint(-3, 3) for _ in range(count)] for name in ("begin", "end")}
        masks = {
            f"{name}_mask": draw.getrandbits(count) & draw.getrandbits(count)
            for name in ("begin", "end", "new_axis", "shrink_axis")
        }
        masks["ellipsis_mask"] = draw.choice([0, 1 << draw.randrange(count)])
        steps = [1 if masks["shrink_axis_mask"] >> i & 1 else draw.choice([1, 1, 2, -1, -2]) for i in range(count)]
        yield op("StridedSlice", x, strides=steps, **settings, **masks)


def indexing():
    x = floats(2, 5, 6)
    yield op("Gather", x, integers(3, 2, high=2))
    for axis, shared, shape in [
        (0, 0, ()),
        (1, 0, (3, 2)),
        (-1, 0, (3,)),
        (1, 1, (2, 3)),
        (2, 1, (2, 3)),
        (2, -1, (2, 5, 2)),
    ]:
        yield op("GatherV2", x, integers(*shape, high=2), axis=axis, batch_dims=shared)
    yield op("GatherNd", x, integers(3, 2, high=2))
    yield op("OneHot", integers(2, 3, low=-1), depth=4, on_value=2.0, off_value=-1.0, axis=1)
    places = np.int32([[0, 1], [1, 4], [1, 0]])
    yield op("ScatterNd", places, floats(3, 6), shape=[2, 5, 6])
    for function in ("Update", "Add", "Sub", "Max", "Min"):
        yield op(f"TensorScatter{function}", x, places, floats(3, 6))
    yield op("SparseToDense", places, floats(3), output_shape=[2, 5], default_value=1.0, validate_indices=False)
    yield op("Where", flags(3, 4))
    yield op("Where", integers(3, 4, high=2))
    yield op("Unique", integers(9))
    yield op("DynamicPartition", x, integers(2, 5, high=3), num_partitions=3)
    yield case("boolean_mask", tf.boolean_mask, x, flags(2, 5), free=(0,))
    yield op("Diag", floats(2, 3), free=())
    yield op("DiagPart", floats(2, 3, 2, 3), free=())
    yield op("MatrixDiag", floats(2, 3))
    yield op("MatrixDiagPart", x)
    yield op("MatrixSetDiag", x, floats(2, 5))
    for version in ("V2", "V3"):
        yield op(f"MatrixDiag{version}", floats(2, 3), k=0, num_rows=-1, num_cols=-1, padding_value=0.0)
        yield op(f"MatrixDiagPart{version}", x.transpose(0, 2, 1), k=0, padding_value=0.0)
        yield op(f"MatrixSetDiag{version}", x, floats(2, 5), k=0)
    for lower, upper in [(-1, 0), (0, -1), (1, 2), (0, 0)]:
        yield op("MatrixBandPart", x, num_lower=lower, num_upper=upper, free=(0, 1, 2))


CASES = [*arithmetic(), *reductions(), *shapes(), *slices(), *indexing()]
