"""Small models that use each built-in layer, for Keras 2 and 3. A case is its inputs and a function of them.

The function's first argument is the `keras` module. A case is skipped where Keras itself can't build or run it.
"""

VECTOR, STEPS, IMAGE, VOLUME = (6,), (7, 4), (7, 6, 4), (5, 6, 5, 2)
WORDS, PADDED = ((7,), "int32"), ((7, 4), "padded")
BY_RANK = {1: STEPS, 2: IMAGE, 3: VOLUME}
CASES, SHAPES_ONLY = {}, set()


def layer(spec, name, *arguments, count=1, call=None, shapes_only=False, **settings):
    def function(keras, *inputs):
        made = getattr(keras.layers, name)(*arguments, **settings)
        return made(list(inputs) if count > 1 else inputs[0], **call or {})

    parts = [name, *map(str, arguments), *(f"{key}={value}" for key, value in (settings | (call or {})).items())]
    model("-".join([*parts, str(len(spec))]).replace(" ", ""), [spec] * count, function, shapes_only)


def model(name, specs, function, shapes_only=False):
    assert name not in CASES, name
    CASES[name] = specs, function
    SHAPES_ONLY.update([name] * shapes_only)


for rank, spec in BY_RANK.items():
    for order in ("channels_last", "channels_first"):
        form = {"data_format": order}
        layer(spec, f"Conv{rank}D", 3, 2, **form)
        layer(spec, f"Conv{rank}DTranspose", 3, 3, 2, "same", **form)
        layer(spec, f"ZeroPadding{rank}D", 2, **form)
        layer(spec, f"AdaptiveAveragePooling{rank}D", 2, **form)
        for function in ("Max", "Average"):
            layer(spec, f"{function}Pooling{rank}D", 3, 2, "same", **form)
            layer(spec, f"Global{function}Pooling{rank}D", **form)
            layer(spec, f"Global{function}Pooling{rank}D", keepdims=True, **form)
        layer(spec, "Flatten", **form)
        if rank > 1:
            layer(spec, f"Cropping{rank}D", ((1, 2), (0, 1), (1, 0))[:rank], **form)
            layer(spec, f"UpSampling{rank}D", (2, 3, 2)[:rank], **form)
    layer(spec, f"Conv{rank}D", 4, 3, strides=2, padding="same", activation="relu")
    layer(spec, f"Conv{rank}D", 4, 2, dilation_rate=2, padding="same", use_bias=False)
    layer(spec, f"Conv{rank}D", 4, 1, strides=2, groups=2)
    layer(spec, f"MaxPooling{rank}D")
    layer(spec, f"AveragePooling{rank}D", 2)
    layer(spec, f"AdaptiveMaxPooling{rank}D", 3)
    layer(spec, f"SpatialDropout{rank}D", 0.5)
    layer(spec, f"ZeroPadding{rank}D", ((1, 2), (0, 1), (3, 0))[:rank] if rank > 1 else (1, 2))
    layer((3, *spec), f"ConvLSTM{rank}D", 2, 2, return_sequences=True, return_state=True)
    layer((3, *spec), f"ConvLSTM{rank}D", 2, 3, strides=2, padding="same", go_backwards=True, return_sequences=True)
    if rank < 3:
        layer(spec, f"DepthwiseConv{rank}D", 3, 2, "same", depth_multiplier=2, activation="relu6")
        layer(spec, f"DepthwiseConv{rank}D", 2, dilation_rate=2, use_bias=False)
        layer(spec, f"SeparableConv{rank}D", 5, 3, 2, "same", depth_multiplier=2, activation="tanh")
        layer(spec, f"LocallyConnected{rank}D", 3, 2, 2, activation="relu")
for kernel in (1, 2, 3, 4):
    for stride in (1, 2, 3):
        for padding in ("valid", "same"):
            for extra in (None, *range(stride))[: 1 + 2 * (stride > 1)]:
                layer(STEPS, "Conv1DTranspose", 2, kernel, stride, padding, output_padding=extra)
layer(IMAGE, "Conv2DTranspose", 2, 3, dilation_rate=2)
layer(STEPS, "Conv1D", 3, 3, padding="causal", dilation_rate=2)
layer(STEPS, "Cropping1D", (1, 2))
layer(STEPS, "UpSampling1D", 3)
for method in ("bilinear", "bicubic", "lanczos3"):
    layer(IMAGE, "UpSampling2D", (2, 3), interpolation=method, shapes_only=method == "lanczos3")
for method in ("bilinear", "nearest", "bicubic"):
    layer(IMAGE, "Resizing", 5, 9, interpolation=method)
layer(IMAGE, "Resizing", 3, 9, crop_to_aspect_ratio=True)
layer(IMAGE, "Resizing", 3, 9, pad_to_aspect_ratio=True, shapes_only=True)
layer(IMAGE, "CenterCrop", 4, 3)
layer(IMAGE, "CenterCrop", 9, 5)

ACTIVATIONS = """celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_swish hard_tanh leaky_relu linear
log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus
sparse_sigmoid squareplus swish tanh tanh_shrink"""
for name in ACTIVATIONS.split():
    layer(STEPS, "Activation", name)
layer(STEPS, "Activation", "sparsemax", shapes_only=True)
for settings in ({}, {"max_value": 0.5}, {"negative_slope": 0.1}, {"threshold": 0.3}):
    layer(VECTOR, "ReLU", **settings)
layer(STEPS, "ReLU", 0.8, 0.2, 0.3)
layer(STEPS, "ReLU", 0.8, 0.2)
layer(STEPS, "LeakyReLU")
layer(STEPS, "LeakyReLU", 0.1)
layer(STEPS, "ELU", 0.5)
layer(STEPS, "ThresholdedReLU", 0.5)
layer(IMAGE, "PReLU")
layer(IMAGE, "PReLU", shared_axes=[1, 2])
layer(IMAGE, "PReLU", shared_axes=[2, 3])
layer(IMAGE, "Softmax", 1)
layer(IMAGE, "Softmax", [1, 2])
model("layer-as-activation", [VECTOR], lambda keras, x: keras.layers.Dense(3, keras.layers.LeakyReLU(0.1))(x))

layer(STEPS, "Dense", 3, "softmax")
layer(VECTOR, "Dense", 3, use_bias=False)
layer(VECTOR, "TernaryDense", 3)
layer(VECTOR, "TernaryDense", 3, 0.2, "relu")
layer(STEPS, "EinsumDense", "abc,cd->abd", (None, 3), "relu", "d")
layer(STEPS, "EinsumDense", "abc,cde->abde", (7, 3, 2), bias_axes="de")
layer(IMAGE, "EinsumDense", "abcd,cde->abe", (7, 3), bias_axes="e")
layer(IMAGE, "EinsumDense", "...x,xy->...y", 3, bias_axes="y")
layer(STEPS, "EinsumDense", "abc,bcd->abd", (7, 3), bias_axes="b")
layer(STEPS, "EinsumDense", "ab...,bc->ac...", 3, bias_axes="c")
layer(WORDS, "Embedding", 5, 3)
layer(WORDS, "ReversibleEmbedding", 5, 3, tie_weights=False)
layer(STEPS, "ReversibleEmbedding", 5, 4, logit_soft_cap=2.0, call={"reverse": True})
layer(STEPS, "ReversibleEmbedding", 5, 4, False, call={"reverse": True})
for settings in ({}, {"axis": 1}, {"center": False}, {"scale": False}, {"renorm": True}, {"axis": [1, 3]}):
    layer(IMAGE, "BatchNormalization", **settings)
for settings in ({}, {"axis": 1}, {"axis": [1, 3]}, {"center": False, "scale": False}, {"rms_scaling": True}):
    layer(IMAGE, "LayerNormalization", **settings)
layer(IMAGE, "RMSNormalization")
layer(IMAGE, "RMSNormalization", [2, 3])
layer(IMAGE, "GroupNormalization", 2)
layer(IMAGE, "GroupNormalization", -1, scale=False)
layer(IMAGE, "GroupNormalization", 7, 1)
layer(IMAGE, "UnitNormalization")
layer(IMAGE, "UnitNormalization", [1, 2])
layer(STEPS, "Normalization", mean=[1, 2, 3, 4], variance=[1, 4, 9, 0.5])
layer(STEPS, "Normalization", axis=None, mean=2.0, variance=3.0, invert=True)
layer(STEPS, "Rescaling", 0.5, -1)
layer(STEPS, "Rescaling", [1, 2, 3, 4])
for name in ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate"):
    layer(STEPS, name, count=2 if name == "Subtract" else 3)
model("merge-ranks", [STEPS, (4,)], lambda keras, a, b: keras.layers.Add()([a, b]))
layer(STEPS, "Concatenate", 1, count=2)
for spec, axes in ((VECTOR, 1), (STEPS, 1), (STEPS, -1), (IMAGE, 2), ((4, 4), (1, 2))):
    layer(spec, "Dot", axes, count=2)
layer(STEPS, "Dot", 2, normalize=True, count=2)
model("dot-ranks", [(4,), STEPS], lambda keras, a, b: keras.layers.Dot((1, 2))([a, b]))
layer(IMAGE, "Reshape", (-1, 8))
layer(IMAGE, "Permute", (3, 1, 2))
layer(VECTOR, "RepeatVector", 3)
layer(PADDED, "Masking")
for name in ("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "ActivityRegularization"):
    layer(VECTOR, name, 0.5)
layer(VECTOR, "Identity")
layer(VECTOR, "Dropout", 0.5, call={"training": True}, shapes_only=True)
RANDOM = """Brightness ColorDegeneration Contrast Erasing GaussianBlur Grayscale Hue Invert Perspective Rotation
Saturation Sharpness Shear Zoom ElasticTransform Height Width"""
for name in RANDOM.split():
    layer((8, 8, 3), f"Random{name}", 0.5)
for name in """AugMix AutoContrast CutMix Equalization MixUp Mosaic
RandAugment RandomColorJitter RandomFlip Solarization""".split():  # noqa: SIM905
    layer((8, 8, 3), name)
layer((8, 8, 3), "ContrastLimitedAdaptiveHistogramEqualization", shapes_only=True)
layer((8, 8, 3), "RandomTranslation", 0.2, 0.2)
layer((8, 8, 3), "RandomPosterization", 4)
layer((8, 8, 3), "RandomCrop", 8, 8, shapes_only=True)
for mode in ("one_hot", "multi_hot", "count"):
    layer(((1,), "int32") if mode == "one_hot" else WORDS, "CategoryEncoding", 5, mode)
    layer((1,) if mode == "one_hot" else VECTOR, "Discretization", [-0.5, 0, 1], output_mode=mode)
layer(STEPS, "Discretization", [-0.5, 0, 1])
layer(WORDS, "Hashing", 3, shapes_only=True)
layer(WORDS, "Hashing", 3, output_mode="count", shapes_only=True)
layer(WORDS, "IntegerLookup", vocabulary=[1, 3], shapes_only=True)
layer(WORDS, "IntegerLookup", vocabulary=[1, 3], output_mode="multi_hot", shapes_only=True)
layer(((1,), "int32"), "HashedCrossing", 4, count=2, shapes_only=True)
layer((200,), "MelSpectrogram", 32, 16, num_mel_bins=5, shapes_only=True)
layer((200, 2), "STFTSpectrogram", frame_length=20, shapes_only=True)
layer((200, 2), "STFTSpectrogram", "real", 20, 7, padding="same", expand_dims=True, shapes_only=True)

for name in ("SimpleRNN", "GRU", "LSTM"):
    for settings in ({}, {"return_sequences": True, "return_state": True}, {"use_bias": False, "activation": "relu"}):
        layer(STEPS, name, 3, **settings)
    layer(STEPS, name, 3, go_backwards=True, return_sequences=True)
    for merge in ("concat", "sum", "mul", "ave", None):
        for gives_all in (False, True):

            def both(keras, x, name=name, merge=merge, gives_all=gives_all):
                inner = getattr(keras.layers, name)(3, return_sequences=gives_all, return_state=gives_all)
                return keras.layers.Bidirectional(inner, merge_mode=merge)(x)

            model(f"Bidirectional-{name}-{merge}-{gives_all}", [STEPS], both)
    for backwards in (False, True):
        for gives_all in (False, True):

            def masked(keras, x, name=name, backwards=backwards, gives_all=gives_all):
                inner = getattr(keras.layers, name)(3, return_sequences=gives_all, go_backwards=backwards)
                return inner(keras.layers.Dense(4)(keras.layers.Masking()(x)))

            model(f"masked-{name}-{backwards}-{gives_all}", [PADDED], masked)
    model(
        f"RNN-{name}", [STEPS], lambda keras, x, name=name: keras.layers.RNN(getattr(keras.layers, f"{name}Cell")(3))(x)
    )
layer(STEPS, "GRU", 3, reset_after=False, recurrent_activation="hard_sigmoid")
layer(STEPS, "LSTM", 3, activation="softsign", recurrent_activation="hard_sigmoid", unroll=True)
layer(STEPS, "SimpleRNN", 3, activation=None)
layer(STEPS, "LSTM", 3, activation="gelu", shapes_only=True)


def case(*specs, shapes_only=False):
    return lambda function: model(function.__name__, specs, function, shapes_only)


@case(STEPS, STEPS)
def encoder_and_decoder(keras, a, b):
    _, *states = keras.layers.LSTM(3, return_state=True)(a)
    return keras.layers.LSTM(3, return_sequences=True)(b, initial_state=states)


@case(PADDED, (3,))
def masked_with_first_state(keras, x, state):
    return keras.layers.GRU(3, return_sequences=True, return_state=True)(keras.layers.Masking()(x), initial_state=state)


@case(STEPS)
def stacked_cells(keras, x):
    cells = [keras.layers.LSTMCell(3), keras.layers.GRUCell(2)]
    y, first, second = keras.layers.RNN(cells, return_sequences=True, return_state=True, go_backwards=True)(x)
    return y, *first, second[0] if isinstance(second, list) else second


@case(STEPS)
def other_backward_layer(keras, x):
    backward = keras.layers.GRU(2, return_sequences=True, go_backwards=True, activation="relu")
    return keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True), backward_layer=backward)(x)


@case(VECTOR, (3,), (3,))
def single_step(keras, x, hidden, memory):
    y, states = keras.layers.LSTMCell(3)(x, [hidden, memory])
    return y, states[1]


@case(WORDS)
def masked_words(keras, _):
    both = keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True))
    words = keras.layers.Embedding(5, 4, mask_zero=True)
    rest = [keras.layers.TimeDistributed(keras.layers.Dense(2)), keras.layers.GlobalAveragePooling1D()]
    return keras.Sequential([keras.Input((7,), dtype="int32"), words, keras.layers.Dropout(0.1), both, *rest])


@case(WORDS)
def mask_through_nested_model(keras, x):
    inner = keras.Sequential([keras.layers.BatchNormalization(), keras.layers.GRU(3, return_sequences=True)])
    y = keras.layers.Embedding(5, 3, mask_zero=True)(x)
    return keras.layers.GRU(2)(keras.layers.Add()([inner(y), y]))


@case(WORDS)
def mask_ends_at_convolution(keras, x):
    return keras.layers.GRU(2)(keras.layers.Conv1D(3, 1)(keras.layers.Embedding(5, 3, mask_zero=True)(x)))


def attention(name, specs, *arguments, call=None, masks=False, **settings):
    def function(keras, *inputs):
        inputs = [keras.layers.Masking()(x) for x in inputs] if masks else inputs
        made = getattr(keras.layers, name)(*arguments, **settings)
        return made(*inputs, **call or {}) if arguments else made(list(inputs), **call or {})

    model(f"{name}-{len(specs)}-{len(specs[0])}-{masks}-{settings | (call or {})}".replace(" ", ""), specs, function)


for name, arguments in (
    ("MultiHeadAttention", (2, 3)),
    ("GroupQueryAttention", (2, 4, 2)),
    ("Attention", ()),
    ("AdditiveAttention", ()),
):
    attention(name, [STEPS, (5, 4)], *arguments)
    attention(name, [STEPS, (5, 2), (5, 4)], *arguments, call={"return_attention_scores": True})
    attention(name, [STEPS, STEPS], *arguments, call={"use_causal_mask": True})
    attention(name, [PADDED, PADDED], *arguments, masks=True)
    attention(name, [PADDED, PADDED], *arguments, masks=True, dropout=0.1, call={"use_causal_mask": True})
attention("MultiHeadAttention", [STEPS, STEPS], 2, 3, value_dim=2, output_shape=(2, 3), use_bias=False)
attention("MultiHeadAttention", [STEPS, STEPS], 2, 3, use_gate=True, sliding_window=2)
attention("MultiHeadAttention", [IMAGE, IMAGE], 2, 3, call={"return_attention_scores": True})
attention("MultiHeadAttention", [IMAGE, IMAGE], 2, 3, attention_axes=(1,))
attention("Attention", [STEPS, STEPS], use_scale=True)
attention("Attention", [STEPS, STEPS], use_scale=True, score_mode="concat")


@case(STEPS, ((7, 7), "bool"))
def attention_with_given_mask(keras, x, mask):
    return keras.layers.MultiHeadAttention(2, 3)(x, x, attention_mask=mask)


for name, make in {
    "Dense": lambda layers: layers.Dense(3),
    "Conv1D": lambda layers: layers.Conv1D(3, 2),
    "Flatten": lambda layers: layers.Flatten(),
    "LSTM": lambda layers: layers.Bidirectional(layers.LSTM(2)),
    "BatchNormalization": lambda layers: layers.BatchNormalization(axis=1),
    "twice": lambda layers: layers.TimeDistributed(layers.RepeatVector(2)),
}.items():
    model(
        f"TimeDistributed-{name}",
        [IMAGE],
        lambda keras, x, make=make: keras.layers.TimeDistributed(make(keras.layers))(x),
    )


@case(IMAGE)
def time_distributed_model(keras, x):
    layers = [
        keras.layers.Conv1D(3, 2),
        keras.layers.BatchNormalization(),
        keras.layers.Flatten(),
        keras.layers.Dense(2),
    ]
    return keras.layers.TimeDistributed(keras.Sequential([keras.Input((6, 4)), *layers]))(x)


@case(IMAGE)
def spectral_normalization(keras, x):
    return keras.layers.SpectralNormalization(keras.layers.Conv2D(3, 2))(x)


@case(IMAGE)
def pipeline(keras, x):
    return keras.layers.Pipeline([keras.layers.Rescaling(2.0), keras.layers.Dense(3), keras.layers.CenterCrop(3, 3)])(x)


@case(VECTOR, VECTOR)
def nested_and_shared(keras, a, b):
    shared, first = keras.layers.Dense(6), keras.Input((6,))
    frozen = keras.layers.Dense(6, trainable=False)
    deep = keras.Sequential([keras.layers.BatchNormalization(), frozen, keras.layers.Dense(6)])
    inner = keras.Model(first, [shared(shared(deep(first))), keras.layers.Dense(2)(first)])
    (p, q), (r, s) = inner(a), inner(b)
    return keras.layers.Add()([p, r]), q, s


@case(VECTOR, VECTOR)
def named_inputs_of_nested_model(keras, a, b):
    inputs = {"z": keras.Input((6,)), "a": keras.Input((6,))}
    outputs = {"y": keras.layers.Subtract()([inputs["z"], inputs["a"]]), "b": keras.layers.Dense(2)(inputs["z"])}
    results = keras.Model(inputs, outputs)({"z": a, "a": b})
    return keras.layers.Dense(1)(results["y"]), keras.layers.Dense(3)(results["b"])


@case(VECTOR)
def sequential_without_input(keras, _):
    inner = keras.Sequential([keras.layers.Dense(3), keras.layers.BatchNormalization()])
    return keras.Sequential([inner, keras.layers.Dense(2)])
