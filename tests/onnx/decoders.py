"""Tiny Llama-like decoders with a key-value cache, which ONNX Runtime can run.

`fused` is spelt as onnxruntime-genai's builder writes it, and `unfused` as an export from PyTorch is. With equal sizes
they hold the same weights, and give the same logits.
"""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from tests.onnx.builders import info, model, node, tensor

BATCH, LENGTH, PAST, TOTAL = "batch_size", "sequence_length", "past_sequence_length", "total_sequence_length"
BLOCK = 16
RUNTIME = "com.microsoft"


@dataclass(frozen=True)
class Sizes:
    layers: int = 2
    heads: int = 4
    kv_heads: int = 2
    head_size: int = 16
    inner: int = 96
    vocabulary: int = 80
    positions: int = 256
    window: int = 0
    """Only for `fused`, as the experts are."""
    experts: int = 0
    active: int = 2

    @property
    def hidden(self):
        return self.heads * self.head_size

    def macs(self, batch, length, past):
        """By the definition: every product in full, and of the experts the active ones."""
        projections = 2 * self.hidden * (self.heads + self.kv_heads) * self.head_size
        mlp = 3 * self.hidden * self.inner
        mlp = self.active * mlp + self.hidden * self.experts if self.experts else mlp
        attention = 2 * self.hidden * (past + length)
        return batch * length * (self.layers * (projections + mlp + attention) + self.hidden * self.vocabulary)


TINY = Sizes()


def feed(proto, batch, length, past, sizes=TINY):
    """Arrays for the inputs of either decoder: `length` new tokens after `past` cached ones."""
    random = np.random.default_rng(0)
    arrays = {
        "input_ids": random.integers(sizes.vocabulary, size=(batch, length)),
        "attention_mask": np.ones((batch, past + length), np.int64),
        "position_ids": np.tile(np.arange(past, past + length), (batch, 1)),
    }
    cache = batch, sizes.kv_heads, past, sizes.head_size
    return {
        each.name: arrays[each.name] if each.name in arrays else random.normal(size=cache).astype(np.float32)
        for each in proto.graph.input
    }


class _Writer:
    def __init__(self, sizes, packs):
        self.sizes, self.packs = sizes, packs
        self.nodes, self.weights = [], []
        self.scope = "/model"
        self._random = np.random.default_rng(1)

    def add(self, op, *inputs, outputs=None, **attributes):
        """An input that is no name becomes a constant."""
        name = f"{self.scope}/{op}_{len(self.nodes)}"
        names = [x if isinstance(x, str) else self.store(f"{name}.{i}", x) for i, x in enumerate(inputs)]
        outputs = [f"{name}_output_{i}" if x is None else x for i, x in enumerate(outputs or [None])]
        self.nodes.append(node(op, names, outputs, name, **attributes))
        return outputs[0]

    def store(self, name, values):
        self.weights.append(tensor(name, values))
        return name

    def normal(self, *shape):
        return self._random.normal(0, shape[-1] ** -0.5, shape)

    def dense(self, x, inputs, outputs, name=None):
        codes = self._random.integers(16, size=(outputs, inputs // BLOCK, BLOCK), dtype=np.uint8)
        scales = self._random.uniform(0.01, 0.03, codes.shape[:2]).astype(np.float32)
        if not self.packs:
            real = (codes - 8.0) * scales[..., None]
            return self.add("MatMul", x, real.reshape(outputs, inputs).T, outputs=[name])
        packed, settings = codes[..., ::2] | codes[..., 1::2] << 4, {"K": inputs, "N": outputs, "block_size": BLOCK}
        return self.add("MatMulNBits", x, packed, scales, outputs=[name], domain=RUNTIME, bits=4, **settings)

    def gain(self):
        return 1 + self.normal(self.sizes.hidden)

    def angles(self):
        size = self.sizes.head_size
        angles = np.outer(np.arange(self.sizes.positions), 10_000.0 ** (-np.arange(0, size, 2) / size))
        return self.store("cos_cache", np.cos(angles)), self.store("sin_cache", np.sin(angles))

    def projections(self, x):
        s = self.sizes
        return [self.dense(x, s.hidden, heads * s.head_size) for heads in (s.heads, s.kv_heads, s.kv_heads)]

    def mlp(self, x):
        s = self.sizes
        if s.experts:
            scores = self.add("Reshape", self.add("MatMul", x, self.normal(s.hidden, s.experts)), [-1, s.experts])
            up, down = self.normal(s.experts, 2 * s.inner, s.hidden), self.normal(s.experts, s.hidden, s.inner)
            settings = {"activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
            return self.add("MoE", x, scores, up, "", down, domain=RUNTIME, k=s.active, **settings)
        gate, up = self.dense(x, s.hidden, s.inner), self.dense(x, s.hidden, s.inner)
        return self.dense(self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up), s.inner, s.hidden)

    def finish(self, x, total, *more_inputs):
        s = self.sizes
        self.scope = "/lm_head"
        self.dense(x, s.hidden, s.vocabulary, "logits")
        lengths = {"input_ids": LENGTH, "attention_mask": total, **dict.fromkeys(more_inputs, LENGTH)}
        inputs = [info(name, [BATCH, length], TensorProto.INT64) for name, length in lengths.items()]
        outputs = [info("logits", [BATCH, LENGTH, s.vocabulary])]
        for index in range(s.layers):
            inputs += [info(name, [BATCH, s.kv_heads, PAST, s.head_size]) for name in _cache("past_key_values", index)]
            outputs += [info(name, [BATCH, s.kv_heads, total, s.head_size]) for name in _cache("present", index)]
        return model(self.nodes, inputs, self.weights, outputs)


def _cache(prefix, index):
    return [f"{prefix}.{index}.key", f"{prefix}.{index}.value"]


def fused(sizes=TINY, packs=True):
    """GroupQueryAttention, SkipSimplifiedLayerNormalization, and MatMulNBits if it `packs` its weights into 4 bits."""
    out = _Writer(sizes, packs)
    add, angles = out.add, out.angles()
    last = add("Cast", add("Sub", add("ReduceSum", "attention_mask", [1], keepdims=0), [1]), to=TensorProto.INT32)
    total = add("Cast", add("Gather", add("Shape", "attention_mask"), 1), to=TensorProto.INT32)
    residual = add("Gather", out.normal(sizes.vocabulary, sizes.hidden), "input_ids")
    x = add("SimplifiedLayerNormalization", residual, out.gain(), axis=-1, epsilon=1e-5)

    def add_and_normalize(residual, y):
        inputs, outputs = (residual, y, out.gain()), [None, "", "", None]
        add("SkipSimplifiedLayerNormalization", *inputs, outputs=outputs, domain=RUNTIME, epsilon=1e-5)
        return out.nodes[-1].output[::3]

    settings = {"num_heads": sizes.heads, "kv_num_heads": sizes.kv_heads, "local_window_size": sizes.window or -1}
    for index in range(sizes.layers):
        out.scope = f"/model/layers.{index}/attn"
        inputs = *out.projections(x), *_cache("past_key_values", index), last, total, *angles
        outputs = [None, *_cache("present", index)]
        y = add("GroupQueryAttention", *inputs, outputs=outputs, domain=RUNTIME, do_rotary=1, **settings)
        x, residual = add_and_normalize(residual, out.dense(y, sizes.hidden, sizes.hidden))
        out.scope = f"/model/layers.{index}/mlp"
        x, residual = add_and_normalize(residual, out.mlp(x))
    return out.finish(x, TOTAL)


def unfused(sizes=TINY):
    """Only ONNX's own operators. The mask's length is named by a formula, and shapes are computed as it runs."""
    out, half = _Writer(sizes, packs=False), sizes.head_size // 2
    add = out.add

    def size(x, axis):
        return add("Gather", add("Shape", x), axis)

    def shape(*dims):
        return add("Concat", *(add("Unsqueeze", dim, [0]) if isinstance(dim, str) else [dim] for dim in dims), axis=0)

    def normalize(x):
        mean = add("ReduceMean", add("Pow", x, 2.0), [-1])
        return add("Mul", add("Div", x, add("Sqrt", add("Add", mean, 1e-5))), out.gain())

    def by_head(x):
        return add("Transpose", add("Reshape", x, shape(batch, length, -1, sizes.head_size)), perm=[0, 2, 1, 3])

    def rotate(x):
        first, second = (add("Slice", x, [start], [start + half], [3]) for start in (0, half))
        return add("Add", add("Mul", x, cosine), add("Mul", add("Concat", add("Neg", second), first, axis=3), sine))

    def repeat(x):
        target = shape(batch, sizes.kv_heads, sizes.heads // sizes.kv_heads, size(x, 2), sizes.head_size)
        repeated = add("Expand", add("Unsqueeze", x, [2]), target)
        return add("Reshape", repeated, shape(batch, sizes.heads, size(x, 2), sizes.head_size))

    batch, length, past = size("input_ids", 0), size("input_ids", 1), size("past_key_values.0.key", 2)
    rows = [add("Unsqueeze", add("Gather", table, "position_ids"), [1]) for table in out.angles()]
    cosine, sine = (add("Concat", each, each, axis=3) for each in rows)
    total = add("Add", past, length)
    is_earlier = add("LessOrEqual", add("Range", 0, total, 1), add("Unsqueeze", add("Range", past, total, 1), [1]))
    is_token = add("Cast", add("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.BOOL)
    mask = add("Where", add("And", is_earlier, is_token), 0.0, float(np.finfo(np.float32).min))
    x = add("Gather", out.normal(sizes.vocabulary, sizes.hidden), "input_ids")
    for index in range(sizes.layers):
        out.scope = f"/model/layers.{index}/attn"
        query, key, value = map(by_head, out.projections(normalize(x)))
        parts = zip(_cache("past_key_values", index), (rotate(key), value), _cache("present", index), strict=True)
        key, value = (repeat(add("Concat", old, new, outputs=[name], axis=2)) for old, new, name in parts)
        scores = add("MatMul", rotate(query), add("Transpose", key, perm=[0, 1, 3, 2]))
        shares = add("Softmax", add("Add", add("Mul", scores, sizes.head_size**-0.5), mask), axis=-1)
        y = add("Reshape", add("Transpose", add("MatMul", shares, value), perm=[0, 2, 1, 3]), shape(batch, length, -1))
        x = add("Add", x, out.dense(y, sizes.hidden, sizes.hidden))
        out.scope = f"/model/layers.{index}/mlp"
        x = add("Add", x, out.mlp(normalize(x)))
    out.scope = "/model"
    return out.finish(normalize(x), f"{PAST} + {LENGTH}", "position_ids")
