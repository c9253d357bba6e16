"""Operators of which only the shapes and types are known."""

import numpy as np

from tests.tensorflow.operators.oracle import case, floats, integers, op, raw, tf

IMAGE, WORDS = floats(2, 6, 5, 3, low=0, high=1), np.array([b"1 2", b"3"], object)
SQUARES, WIDE, WAVES = (
    floats(2, 3, 3) / 9 + np.eye(3, dtype="float32"),
    floats(2, 3, 4),
    floats(2, 4, 4, 8, dtype="complex64"),
)


def mathematics():
    for name in [
        "Lgamma",
        "Digamma",
        "Erfinv",
        "Ndtri",
        "BesselI0e",
        "BesselI1e",
        "RGBToHSV",
        "HSVToRGB",
        "RandomShuffle",
    ]:
        yield op(name, IMAGE)
    for name in ["Igamma", "Igammac", "Zeta", "NextAfter", "Cross", "Complex", "ReluGrad", "SigmoidGrad", "TanhGrad"]:
        yield op(name, IMAGE, IMAGE)
    for name in ["ComplexAbs", "Real", "Imag", "Angle", "Conj", "FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D"]:
        yield op(name, WAVES)
    for suffix, lengths in {"": [8], "2D": [4, 6], "3D": [4, 4, 7]}.items():
        yield op(f"RFFT{suffix}", WAVES.real, fft_length=lengths)
        yield op(f"IRFFT{suffix}", WAVES, fft_length=lengths)
    for name in [
        "Cholesky",
        "MatrixInverse",
        "MatrixSquareRoot",
        "MatrixDeterminant",
        "LogMatrixDeterminant",
        "SelfAdjointEigV2",
    ]:
        yield op(name, SQUARES)
    for full in (False, True):
        yield op("Qr", WIDE, full_matrices=full)
        yield op("Svd", WIDE, full_matrices=full)
    yield op("MatrixSolve", SQUARES, WIDE)
    yield op("MatrixTriangularSolve", SQUARES, WIDE[0])
    yield op("PopulationCount", integers(3))
    yield op("Cumprod", WIDE, axis=1)
    yield op("TopKV2", WIDE, k=2, sorted=False)
    yield op("Bitcast", WIDE, type=tf.uint8)
    yield op("InTopKV2", WIDE[0], integers(3, high=4), k=2)
    yield op("Bincount", integers(9), size=5, weights=np.zeros(0, "float32"))
    yield op("DenseBincount", integers(2, 9), size=5, weights=np.zeros(0, "float32"))
    yield op("HistogramFixedWidth", WIDE, value_range=[-2.0, 2.0], nbins=4)
    yield op("UniqueWithCounts", integers(9))
    yield op("ListDiff", integers(9), integers(2))
    for function in ("Max", "Min", "Mean"):
        yield op(f"Segment{function}", WIDE[0], segment_ids=[0, 0, 2])
    yield op("SparseSegmentMean", WIDE[0], indices=[2, 0, 1], segment_ids=[0, 0, 1])
    yield op("SparseSegmentSumWithNumSegments", WIDE[0], indices=[2, 0], segment_ids=[0, 1], num_segments=5)
    yield op(
        "SparseTensorDenseMatMul", floats(2), WIDE[0], a_indices=np.int64([[0, 1], [4, 2]]), a_shape=[5, 3], macs=8
    )
    yield op("MatrixSetDiagV3", SQUARES, floats(2, 2), k=1)
    yield op("AudioSpectrogram", floats(100, 2), window_size=20, stride=7)
    yield op("Mfcc", floats(1, 4, 257, low=0), sample_rate=16000)
    vectors = {name: floats(4) for name in ("wci", "wcf", "wco")}
    yield op(
        "BlockLSTM",
        floats(5, 2, 3),
        floats(2, 4),
        floats(2, 4),
        seq_len_max=5,
        w=floats(7, 16),
        b=floats(16),
        macs=5 * 2 * 7 * 16,
        **vectors,
    )


def images():
    for name in ("ResizeBicubic", "ResizeArea"):
        yield op(name, IMAGE, size=[4, 9])
    yield op("ScaleAndTranslate", IMAGE, size=[4, 9], scale=[1.0, 2.0], translation=[0.0, 0.0])
    yield op("ExtractGlimpseV2", IMAGE, size=[2, 3], offsets=floats(2, 2))
    yield op(
        "ImageProjectiveTransformV3", IMAGE, floats(2, 8), output_shape=[4, 9], fill_value=0.0, interpolation="NEAREST"
    )
    yield op("AdjustHue", IMAGE, delta=0.1)
    limits = {"iou_threshold": 0.5, "score_threshold": 0.1}
    yield op("NonMaxSuppressionV5", floats(9, 4), floats(9), max_output_size=4, soft_nms_sigma=0.5, **limits)
    for pads in (False, True):
        sizes = {"max_output_size_per_class": 2, "max_total_size": 10, "pad_per_class": pads}
        yield op("CombinedNonMaxSuppression", floats(2, 9, 1, 4), floats(2, 9, 3), **sizes, **limits)
    pixels = integers(6, 5, 3, high=255, dtype="uint8")
    yield case("JPEG", lambda x: raw.DecodeJpeg(contents=raw.EncodeJpeg(image=x), channels=3), pixels)
    yield case("PNG", lambda x: raw.DecodeImage(contents=raw.EncodePng(image=x), expand_animations=False), pixels)
    yield case(
        "WAV",
        lambda x: raw.DecodeWav(
            contents=raw.EncodeWav(audio=x, sample_rate=8000), desired_channels=1, desired_samples=7
        ),
        floats(9, 2),
    )
    window = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    yield op("Conv2DBackpropFilter", IMAGE, floats(2, 3, 3, 4), filter_sizes=[2, 2, 3, 4], macs=48 * 18, **window)
    yield op("AvgPoolGrad", floats(2, 3, 3, 3), orig_input_shape=[2, 6, 5, 3], ksize=[1, 2, 2, 1], **window)
    yield op("BiasAddGrad", IMAGE)

    def on_codes(x):
        codes, low, high = raw.QuantizeV2(input=x, min_range=0.0, max_range=1.0, T=tf.quint8)
        ranges = {"min_input": low, "max_input": high}
        pooled = raw.QuantizedMaxPool(input=codes, ksize=[1, 2, 2, 1], **ranges, **window)[0]
        kernel = tf.bitcast(integers(2, 2, 3, 4, dtype="uint8"), tf.quint8)
        sums, low, high = raw.QuantizedConv2D(
            input=pooled, filter=kernel, min_filter=0.0, max_filter=1.0, **ranges, **window
        )
        return raw.Dequantize(input=sums, min_range=low, max_range=high)

    yield case("operators on codes", on_codes, IMAGE, macs=2 * 2 * 2 * 48)


def data():
    for name in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"):
        yield case(name, lambda x, name=name: getattr(raw, name)(shape=tf.shape(x), dtype=tf.float16), WIDE)
    yield case("stateless dropout", lambda x: tf.nn.experimental.stateless_dropout(x, 0.5, [1, 2]), WIDE)
    yield op("Multinomial", WIDE[0], num_samples=5)
    for name in ("StringLower", "StringStrip", "StringLength", "EncodeBase64"):
        yield op(name, WORDS)
    yield op("StringSplitV2", WORDS, sep=" ")
    yield op("StringToHashBucketFast", WORDS, num_buckets=5)
    yield op("StaticRegexFullMatch", WORDS, pattern="3")
    yield op("AsString", WIDE)
    yield op("Equal", WORDS, WORDS)

    def looked_up(keys):
        table = raw.MutableHashTableV2(key_dtype=tf.string, value_dtype=tf.int64)
        return raw.LookupTableFindV2(table_handle=table, keys=keys, default_value=np.int64(-1))

    yield case("a table", looked_up, WORDS)

    def parsed(records):
        features = {"dense": tf.io.FixedLenFeature([3], tf.float32, [1, 2, 3]), "sparse": tf.io.VarLenFeature(tf.int64)}
        return tf.nest.flatten(tf.io.parse_example(records, features), expand_composites=True)

    yield case("examples", parsed, np.array([b"", b""], object))

    def old_loop(x):
        tf.compat.v1.disable_control_flow_v2()
        try:
            rows = tf.TensorArray(tf.float32, 2, element_shape=x.shape[1:]).unstack(x)
            return (
                rows.read(1),
                tf.map_fn(tf.negative, x),
                tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), (0, x)),
            )
        finally:
            tf.compat.v1.enable_control_flow_v2()

    yield case("loops of TensorFlow 1", old_loop, WIDE)


CASES = [*mathematics(), *images(), *data()]
