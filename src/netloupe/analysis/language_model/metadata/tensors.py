"""A decoder's tensors, sorted by their names into layers, experts, tables and the head."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from netloupe.analysis.cost import parameter_class
from netloupe.analysis.language_model.metadata.decoder import Decoder, Weights
from netloupe.analysis.language_model.metadata.settings import NotDerivableError
from netloupe.model import Model, Tensor

_LAYER = re.compile(r"(?:^|\.)(?:layers?|h|blocks?|blk)\.([0-9]{1,6})\.")
_NOT_FOR_TEXT = re.compile(r"vision|visual|image|audio|projector|connector|merger|^(?:v|a|mm)\.|(?:^|\.)(?:mtp|nextn)")
"""The parts that text does not go through: other modalities, and heads for multi-token prediction."""
_ENCODER = re.compile(r"(?:^|\.)enc(?:oder)?\.")
_CROSS_KEYS = re.compile(r"(?:EncDecAttention|encoder_attn|cross_attn)[._][kv](?:_proj)?\.")
_ROUTED = re.compile(r"\.experts\.|_exps\.|\.switch_mlp\.|\.block_sparse_moe\.(?:in|out)put_linear|\.ffn_\w+\.[0-9]")
_HEAD = re.compile(
    r"(?:^|\.)(?:lm_head(?:\.decoder)?|embed_out|output_layer|output_projection|proj_out)\.\w+$|^output\."
)
_TOKENS = re.compile(
    r"(?:^|\.)(?:embed_tokens|embed_in|embeddings?|wte|shared|token_embd|tok_embeddings|word_embeddings|tokens_embed)"
    r"\.\w+$"
)
_NO_PRODUCT = re.compile(
    r"embed|embd|\.wpe\.|^wpe\.|norm|bias|_rel_b\.|lerp|A_log$|ssm_[ad]$|time_mix_first|time_mix_r_k"
)
_MATRIX_LABELS = ("weight", "qweight", "weight_packed")
_PACKING_TYPES = ("int32", "uint32", "uint8", "int16")


class Tensors:
    def __init__(self, model: Model, has_encoder: bool) -> None:
        learned = [
            t for t in model.graph.weights if parameter_class(t) == "learned" and not _NOT_FOR_TEXT.search(t.name)
        ]
        self._is_whole = not model.uncounted
        self._encoder = [tensor for tensor in learned if has_encoder and _ENCODER.search(tensor.name)]
        self._outside: list[Tensor] = []
        self.layers: dict[int, list[Tensor]] = {}
        stacks: Counter[str] = Counter()
        for tensor in learned:
            if has_encoder and _ENCODER.search(tensor.name):
                continue
            if found := _LAYER.search(tensor.name):
                self.layers.setdefault(int(found[1]), []).append(tensor)
                stacks[tensor.name[: found.start()]] += 1
            else:
                self._outside.append(tensor)
        self._stacks = len(stacks)
        self._table = _largest(t for t in (*self._outside, *self._encoder) if _TOKENS.search(t.name))

    def size_in(self, layer: int, name: re.Pattern[str]) -> int:
        """The size of a layer's matrix with this name; 0 if there is no single one, or it is packed."""
        found = [t for t in self.layers.get(layer, ()) if name.search(t.name) and _is_matrix(t)]
        return (found[0].size or 0) if len(found) == 1 and not _is_packed(found[0]) else 0

    def weights(self, decoder: Decoder) -> Weights:
        layers = [self.layers.get(index, []) for index in range(len(decoder.blocks))]
        tensors = [*self._outside, *(tensor for layer in layers for tensor in layer)]
        if not self._is_whole or any(tensor.size is None or _is_packed(tensor) for tensor in tensors):
            raise NotDerivableError("some of its tensors are missing, or packed in a way that can't be told")
        if self._stacks > 1:
            raise NotDerivableError("it has several stacks of layers")
        if odd := next((tensor for tensor in tensors if _is_unexplained(tensor)), None):
            raise NotDerivableError(f"it can't be told what is computed with {odd.name:.80}")
        head = _largest(tensor for tensor in self._outside if _HEAD.search(tensor.name))
        is_whole = all(
            sum(map(_is_matrix, layer)) >= 2 or (layer and block.heads is None)
            for layer, block in zip(layers, decoder.blocks, strict=True)
        )
        if self._table is None or not is_whole:
            raise NotDerivableError("the tensors of some of its layers can't be found")
        routed = {tensor for tensor in tensors if _ROUTED.search(tensor.name)}
        matrices = [tensor for tensor in tensors if tensor is not head and _is_matrix(tensor)]
        cross = {tensor for tensor in matrices if decoder.encoder and _CROSS_KEYS.search(tensor.name)}
        return Weights(
            _size(t for t in matrices if t not in routed and t not in cross) + _size([head or self._table]),
            _size(tensor for tensor in matrices if tensor in routed),
            _size(tensors) - _size(routed),
            _size(routed),
            _size(cross) + sum(_size([t]) * _encoder_steps(t) for t in self._encoder if _is_matrix(t)),
        )


def _size(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.size or 0 for tensor in tensors)


def _largest(tensors: Iterable[Tensor]) -> Tensor | None:
    return max(tensors, key=lambda tensor: tensor.size or 0, default=None)


def _is_matrix(tensor: Tensor) -> bool:
    if _NO_PRODUCT.search(tensor.name) or _TOKENS.search(tensor.name):
        return False
    is_flattened = tensor.dtype == "uint4"  # by bitsandbytes
    has_axes = len(tensor.shape or ()) >= 2 or is_flattened
    return has_axes and (tensor.label in _MATRIX_LABELS or _ROUTED.search(tensor.name) is not None)


def _is_unexplained(tensor: Tensor) -> bool:
    is_named = _NO_PRODUCT.search(tensor.name) or _TOKENS.search(tensor.name)
    return sum(dim != 1 for dim in tensor.shape or ()) >= 2 and not is_named and not _is_matrix(tensor)


def _is_packed(tensor: Tensor) -> bool:
    """Whether an element may hold several weights. A reader that has unpacked a tensor states its bytes."""
    return tensor.dtype in _PACKING_TYPES and tensor.stated_bytes is None and _is_matrix(tensor)


def _encoder_steps(tensor: Tensor) -> int:
    """How often a matrix is applied for each source token. Whisper's first convolution runs on two frames."""
    return 2 if tensor.name.endswith("encoder.conv1.weight") else 1
