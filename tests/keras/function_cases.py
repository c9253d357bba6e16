"""Calls of keras.ops and of TensorFlow, as Python expressions of a few inputs."""

INPUTS = {
    "x": (4, 6),
    "y": (4, 6),
    "v": (6,),
    "image": (6, 4, 4),
    "rgb": (5, 6, 3),
    "i": ((3,), "int32"),
    "j": ((4, 6), "int32"),
    "b": ((4, 6), "bool"),
}

OPERATORS = """x + y; x - 1; 2 - x; x * 0.5; x / y; 1 / x; x // 0.7; x % 0.7; x ** 2; -x; abs(x); x > y; x <= 0
j * 2; j // 2
b & (x > 0); b | (x > 0); ~b; x[:, 1]; x[:, -1]; x[..., 1:-1]; x[:, ::-1, 1::2]; x[:, None, :2]; x[0]; x[..., None]
x * np.arange(6, dtype='float32'); x @ np.ones((6, 2), 'float32')"""

UNARY = """absolute negative sign floor ceil trunc square reciprocal exp exp2 expm1 erf erfc sin cos tan sinh cosh
arctan
arcsinh sinc deg2rad rad2deg cbrt round isnan isinf isfinite isposinf isneginf copy stop_gradient relu relu6 sigmoid
tanh
softplus softsign silu log_sigmoid leaky_relu hard_sigmoid hard_silu elu selu celu gelu glu tanh_shrink hard_tanh
hard_shrink soft_shrink sparse_sigmoid sparse_plus squareplus softmax log_softmax ravel transpose flip fliplr flipud
tril
triu zeros_like ones_like sort argsort diff normalize rms_normalization layer_normalization cumsum argmax argmin norm"""
BINARY = """add subtract multiply divide true_divide floor_divide mod fmod maximum minimum arctan2 equal not_equal less
less_equal greater greater_equal divide_no_nan logaddexp hypot heaviside isclose inner outer vdot append"""
REDUCTIONS = "sum mean max amax min amin prod var std logsumexp ptp"

KERAS_3 = [
    *(each.strip() for each in OPERATORS.replace("\n", ";").split(";")),
    *(f"ops.{name}(x)" for name in UNARY.split()),
    *(f"ops.{name}(abs(x) + 1)" for name in ("sqrt", "rsqrt", "log", "log2", "log10", "log1p", "arccosh")),
    *(f"ops.{name}(ops.tanh(x))" for name in ("arcsin", "arccos", "arctanh")),
    *(f"ops.{name}(x, y)" for name in BINARY.split()),
    *(f"ops.{name}(x{rest})" for name in REDUCTIONS.split() for rest in ("", ", (1, 2), True")),
    *(f"ops.{name}(b, x > 0)" for name in ("logical_and", "logical_or", "logical_xor")),
    *(f"ops.{name}(j, j + 3)" for name in ("bitwise_and", "bitwise_or", "bitwise_xor")),
    *(f"ops.{name}([x, y])" for name in ("concatenate", "stack", "hstack", "vstack", "dstack")),
    *(f"ops.{name}(x, 2)" for name in ("hsplit", "dsplit", "top_k", "tile", "repeat", "expand_dims")),
    *"""j / 2; j * 0.5; j + x; b * x; ops.all(b, 1); ops.any(b, -1, True); ops.count_nonzero(j, 1); ops.sum(b)
ops.mean(j)
ops.sqrt(j); ops.power(abs(x), y); ops.ldexp(x, j); ops.round(x, 1); ops.where(b, x, 0); ops.where(b, 1.0, 2.0)
ops.clip(x, -1, 0.5)
ops.cast(x, 'int32'); ops.cast(b, 'float16'); ops.convert_to_tensor(x); ops.threshold(x, 0.2, -1); ops.gelu(x, False)
ops.softmax(x, 1); ops.softmax(x, None); ops.sort(x, None); ops.norm(x, 1, 2); ops.roll(v[0], 2)
ops.softmax(x, (1, 2)); ops.leaky_relu(x, 0.1); ops.elu(x, 0.5); ops.celu(x, 0.5)
keras.activations.relu(x, 0.1, 1.0); keras.activations.mish(x); keras.activations.gelu(x); keras.activations.softmax(x)
ops.average(x, 1); ops.average(x, 2, np.arange(1, 7, dtype='float32')); ops.moments(x, [1], True)
ops.argmax(x, 1, True); ops.argmax(x, None, True); ops.cumsum(x, 1); ops.matmul(x, ops.swapaxes(y, 1, 2))
ops.dot(x, np.ones((6, 2), 'float32'))
ops.tensordot(x, y, [[1], [1]]); ops.tensordot(x, y, 3); ops.einsum('abc,adc->abd', x, y); ops.reshape(x, (-1, 3, 8))
ops.squeeze(x[:, :1], 1); ops.transpose(x, (0, 2, 1)); ops.moveaxis(image, 1, -1); ops.append(x, y, 1)
ops.stack([x, y], -1)
ops.concatenate([v[0], np.ones(2, 'float32')]); ops.split(x, 3, -1); ops.split(x, [1, -1], 1)
ops.array_split(x, 4, 2); ops.unstack(x, axis=1)
ops.pad(x, ((0, 0), (1, 2), (0, 1))); ops.pad(x, ((0, 0), (1, 2), (0, 1)), 'reflect')
ops.pad(x, ((0, 0), (1, 2), (0, 1)), 'symmetric')
ops.pad(x, ((0, 0), (1, 2), (0, 1)), constant_values=2.0); ops.tile(x, (1, 2, 1)); ops.repeat(x, 2, 1)
ops.broadcast_to(x[:, :1], (2, 3, 6))
ops.flip(x, 1); ops.roll(x, -1, 1); ops.roll(x, (1, 2), (1, 2)); ops.diff(x, 2, 1); ops.triu(x, 1); ops.tril(x, -1)
ops.full_like(x, 3)
ops.zeros_like(x, 'int32'); ops.slice(x, (0, 1, 2), (2, 2, 3)); ops.take(x, i, 2); ops.take(x, [0, 2], 1)
ops.take(x, i)
ops.take(np.arange(10, dtype='float32').reshape(5, 2), i, 0); ops.take_along_axis(x, j[..., :2], 2)
ops.one_hot(i, 5); ops.one_hot(i, 5, 1)
ops.image.extract_patches(image, 2); ops.image.extract_patches(image, (3, 2), 2, padding='same')
ops.extract_sequences(x, 3, 2)
ops.unfold(image, 2, 1, 1, 2); ops.rot90(x, 1, (1, 2)); ops.rot90(x, 2, (1, 2)); ops.rot90(x, 3, (2, 1))
ops.diagonal(x, 1, 1, 2)
ops.trace(x, -1, 2, 1); ops.meshgrid(v[0], x[0, :, 0]); ops.digitize(x, np.array([-1, 0, 0.5]))
ops.select([b, x > 0], [x, y], 2.0)
ops.nan_to_num(ops.log(x) / ops.floor(y), 1.0, 5.0, -5.0); ops.nansum(ops.log(x), 1); ops.nanprod(ops.log(x), 1)
ops.nanmean(ops.log(x), (1, 2))
ops.fmax(ops.log(x), y); ops.fmin(x, ops.log(y)); ops.logaddexp2(x, y); ops.slice_update(x[0], (1, 2), y[0, :2, :3])
ops.binary_crossentropy(x, y, True); ops.categorical_crossentropy(ops.softmax(x), y, True)
ops.sparse_categorical_crossentropy(j[..., 0], y, True)
ops.multi_hot(i, 5); ops.scatter([[0], [3]], v, (4, 6)); ops.scatter_update(x, [[0, 1], [1, 2]], v)
ops.max_pool(image, 2); ops.average_pool(image, 3, 2, 'same'); ops.adaptive_average_pool(image, 2)
ops.adaptive_max_pool(image, (3, 2))
ops.conv(image, kernel, 2, 'same'); ops.depthwise_conv(image, kernel); ops.conv_transpose(image[..., :3], kernel, 2)
ops.separable_conv(image, kernel, np.ones((1, 1, 12, 2), 'float32'))
ops.batch_normalization(x, v[0], abs(v[1]), -1, v[0])
ops.layer_normalization(x, v[0], v[1]); ops.rms_normalization(x, v[0]); ops.normalize(x, 1, 1)
ops.dot_product_attention(image, image, image)
ops.dot_product_attention(image, image, image, scale=0.3, is_causal=True)
ops.image.resize(image, (3, 7)); ops.image.resize(image, (9, 3), 'nearest'); ops.image.rgb_to_grayscale(rgb)
ops.image.pad_images(image, 1, 2, target_height=9, target_width=7); ops.image.crop_images(image, 1, 0, 2, 1)
ops.depth_to_space(image, 2); ops.space_to_depth(image, 2); ops.depth_to_space(image[:, :4], 2, 'channels_first')
ops.space_to_depth(image, 2, 'channels_first')""".replace("\n", ";").split(";"),
]

TF_UNARY = """abs negative sign floor ceil round square reciprocal exp expm1 erf erfc sin cos tan sinh cosh atan asinh
is_nan
is_inf is_finite sigmoid tanh softplus log_sigmoid l2_normalize cumsum argmax argmin"""
TF_BINARY = """add subtract multiply divide truediv floordiv floormod maximum minimum squared_difference atan2 equal
not_equal
less less_equal greater greater_equal divide_no_nan multiply_no_nan"""
TF_REDUCTIONS = "sum mean max min prod variance std logsumexp"

KERAS_2 = [
    *(each.strip() for each in OPERATORS.replace("\n", ";").split(";")),
    *(f"tf.math.{name}(x)" for name in TF_UNARY.split()),
    *(f"tf.math.{name}(x, y)" for name in TF_BINARY.split()),
    *(f"tf.math.reduce_{name}(x{rest})" for name in TF_REDUCTIONS.split() for rest in ("", ", [1, 2], True")),
    *(
        f"tf.nn.{name}(x)"
        for name in ("relu", "relu6", "elu", "selu", "gelu", "silu", "softsign", "softmax", "log_softmax")
    ),
    *(
        f"tf.{name}(x)"
        for name in ("identity", "stop_gradient", "zeros_like", "ones_like", "transpose", "sort", "argsort")
    ),
    *"""tf.sqrt(abs(x)); tf.math.rsqrt(abs(x)); tf.math.log(abs(x)); tf.add_n([x, y, x]); tf.reduce_any(b, 1)
tf.reduce_all(b)
tf.cast(x, tf.int32); tf.where(b, x, 0.0); tf.clip_by_value(x, -1, 0.5); tf.clip_by_value(x, y, y + 1)
tf.nn.leaky_relu(x, 0.1); tf.nn.softmax(x, 1)
tf.nn.bias_add(x, v[0]); tf.norm(x, axis=-1); tf.nn.moments(x, [1]); tf.argmax(x, -1, tf.int32)
tf.cumsum(x, 1, True, True); tf.math.top_k(x, 2)
tf.matmul(x, y, transpose_b=True); tf.tensordot(x, y, [[1], [1]]); tf.reshape(x, (-1, 3, 8))
tf.reshape(x, [tf.shape(x)[0], -1]); tf.reshape(x, tf.shape(y)); tf.reshape(x, tf.stack([tf.shape(x)[0] * 2, 12]))
tf.squeeze(x[:, :1], 1)
tf.expand_dims(x, 1); tf.transpose(x, [0, 2, 1]); tf.concat([x, y], 1); tf.concat([x], 1); tf.stack([x, y], 1)
tf.split(x, 3, -1)
tf.split(x, [1, -1, 2], 2); tf.unstack(x, axis=1); tf.pad(x, [[0, 0], [1, 2], [0, 1]])
tf.pad(x, [[0, 0], [1, 2], [0, 1]], 'REFLECT')
tf.tile(x, [1, 2, 1]); tf.tile(v[:1], [tf.shape(x)[0], 1]); tf.repeat(x, 2, 1)
tf.broadcast_to(v[:, None], tf.shape(x)); tf.reverse(x, [1]); tf.roll(x, 1, 1)
tf.zeros(tf.shape(x)); tf.ones([tf.shape(x)[0], 3]); tf.fill(tf.shape(x), 2.0); tf.range(tf.shape(x)[1])
x[:, :tf.shape(v)[1] // 2]
tf.slice(x, [0, 1, 2], [-1, 2, 3]); tf.strided_slice(x, [0, 1], [2, 4], [1, 2]); tf.gather(x, [0, 2], axis=1)
tf.gather(v, i, batch_dims=1)
tf.gather_nd(x, [[0, 1]]); tf.one_hot(i, 5); tf.one_hot(i, 5, 2.0, -1.0); tf.nn.embedding_lookup(v[0], i)
tf.nn.max_pool(image, 2, 2, 'VALID'); tf.nn.avg_pool2d(image, [1, 3, 3, 1], [1, 2, 2, 1], 'SAME')
tf.nn.conv2d(image, kernel, 2, 'SAME')
tf.nn.depthwise_conv2d(image, kernel, [1, 1, 1, 1], 'VALID'); tf.image.resize(image, (3, 7))
tf.image.resize(image, tf.shape(rgb)[1:3], 'nearest')
tf.image.extract_patches(image, [1, 2, 3, 1], [1, 2, 1, 1], [1, 2, 1, 1], 'SAME')
tf.image.rgb_to_grayscale(rgb); tf.nn.depth_to_space(image, 2); tf.nn.space_to_depth(image, 2)
keras.backend.mean(x, axis=1); keras.backend.concatenate([x, y]); keras.backend.clip(x, 0, 1)
keras.activations.swish(x)
keras.activations.relu(x, max_value=6); keras.activations.hard_sigmoid(x)
keras.applications.resnet50.preprocess_input(rgb)
keras.applications.mobilenet_v2.preprocess_input(rgb)""".replace("\n", ";").split(";"),
]
