"""Separating a training checkpoint's model from its copies and from the training state.

Files don't mark these parts, so we rely on the keys that trainers commonly use, and on the shapes of the tensors.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from netloupe import budget
from netloupe.formats.pytorch.saved.walking import holders, key_text, named_tensors
from netloupe.formats.pytorch.tensors import StoredTensor
from netloupe.model.dtypes import is_float
from netloupe.wire.pickle import Call

_MAX_DEPTH = 3
_MAX_PARTS = 64

_TRAINING_WORDS = re.compile(
    r"\b(opt|optim\w*|\w*optimi[sz]ers?|adamw?|sgd|\w*schedulers?|sched|scaler|amp|rng|random|loops|callbacks|"
    r"hparams|hyper|args|cfg|config|meta|metrics?|history|losses|logs?|results|message|dataloader|sampler)\b"
)
_AVERAGE_WORDS = re.compile(r"\b(emas?|swa|shadow|averaged?|avg)\b")
_COPY_WORDS = re.compile(r"\b(best|target|teacher|momentum|backup|old|previous|master|fp32)\b")
_MODEL_KEY = re.compile(r"((model|net|network) )?state( dict)?|model|module|net|network|params|weights|model weights")


class Part(NamedTuple):
    name: str
    """The part's keys in the file, such as "state_dict"; empty for the whole file."""
    value: Any
    tensors: list[tuple[str, StoredTensor]]
    is_training_state: bool = False

    @property
    def size(self) -> int:
        return sum(tensor.size for _, tensor in self.tensors)

    @property
    def words(self) -> str:
        return _words(self.name.rpartition(".")[2])

    @property
    def is_one_tensor(self) -> bool:
        return len(self.tensors) == 1 and not self.tensors[0][0]


def split(root: Any) -> list[Part]:
    """Split a checkpoint into parts: the model first, and then everything else that holds tensors."""
    parts = list(_parts("", root, 0))
    if all(part.is_one_tensor or part.is_training_state for part in parts):
        # The keys of the tensors are then the names of weights, which may be any words.
        weights = [p for p in parts if p.is_one_tensor and not (p.is_training_state and _is_note(p))]
    else:
        parts = [part._replace(is_training_state=True) if _is_note(part) else part for part in parts]
        weights = [part for part in parts if not part.is_training_state]
        originals = [part for part in weights if not _is_copy(part, weights)] or weights[:1]
        named = [part for part in originals if _MODEL_KEY.fullmatch(part.words) and not part.is_one_tensor]
        weights = [max(named, key=lambda part: part.size)] if named else originals
    if not weights:
        return parts or [Part("", root, [])]
    chosen = set(map(id, weights))
    others = [part for part in parts if id(part) not in chosen]
    if len(weights) > 1 or (weights[0].is_one_tensor and weights[0].name):
        return [_joined(weights), *others]
    return [*_without_averages(weights[0]), *others]


def _is_note(part: Part) -> bool:
    """Whether a part is a single tensor that can't be a weight, such as the last loss or a seed."""
    return part.is_one_tensor and (part.size <= 1 or not is_float(part.tensors[0][1].dtype))


def _words(key: str) -> str:
    """A key as lower-case words: both "modelEMA" and "model_ema2" become "model ema"."""
    budget.spend(budget.RECORD)
    return " ".join(re.findall("[a-z]+(?:32)?", re.sub("(?<=[a-z])(?=[A-Z])", " ", key[:200]).lower()))


def _parts(name: str, value: Any, depth: int) -> Iterator[Part]:
    budget.spend(budget.GRAPH)
    part = Part(name, value, [])
    is_training_state = _is_optimizer(value) or (bool(_TRAINING_WORDS.search(part.words)) and not _has_weights(value))
    if not is_training_state and depth < _MAX_DEPTH and (entries := _entries(value)):
        inner = [found for key, item in entries for found in _parts(_path(name, key), item, depth + 1)]
        # Below the top level, a container is split only if it holds more than weights.
        if not depth or any(found.is_training_state or _AVERAGE_WORDS.search(found.words) for found in inner):
            yield from inner
            return
    if tensors := named_tensors(value):
        yield Part(name, value, tensors, is_training_state)


def _is_optimizer(value: Any) -> bool:
    state = value.state if type(value) is Call else value
    return type(state) is dict and "param_groups" in state


def _has_weights(value: Any) -> bool:
    """Whether a value is clearly a state dict, whatever its key suggests."""
    if type(value) is not dict:
        return False
    budget.spend(len(value))
    return any(type(key) is str and key.endswith(".weight") and isinstance(value[key], StoredTensor) for key in value)


def _entries(value: Any) -> list[tuple[str, Any]]:
    """The entries of a checkpoint that may hold tensors. Empty for a state dict, whose keys name the tensors."""
    if type(value) not in (dict, list, tuple):
        return []
    items = holders(value)
    if len(items) > _MAX_PARTS or any(
        type(key) is str and "." in key and type(item) is not dict for key, item in items
    ):
        optimizers = {key: item for key, item in items if _is_optimizer(item)} if type(value) is dict else {}
        rest = {key: item for key, item in items if key not in optimizers}
        items = [("", rest), *optimizers.items()] if optimizers else []
    elif all(isinstance(item, StoredTensor) for _, item in items):
        return []
    return [(key_text(key), item) for key, item in items]


def _path(outer: str, inner: str) -> str:
    return f"{outer}.{inner}" if outer and inner else outer or inner


def _joined(parts: Sequence[Part]) -> Part:
    tensors = [(_path(part.name, name), tensor) for part in parts for name, tensor in part.tensors]
    return Part("", {part.name: part.value for part in parts}, tensors)


def _is_copy(part: Part, parts: Sequence[Part]) -> bool:
    words = _words(part.name)
    if _AVERAGE_WORDS.search(words):
        return True
    return bool(_COPY_WORDS.search(words)) and any(
        other is not part and _repeats(part.tensors, other.tensors) for other in parts
    )


def _repeats(copy: Sequence[tuple[str, StoredTensor]], original: Sequence[tuple[str, StoredTensor]]) -> bool:
    """Whether nearly all of the copy's shapes are the original's, and make up a good part of it."""
    budget.spend(2 * (len(copy) + len(original)))
    sizes = {str(tensor.shape): tensor.size for _, tensor in copy}
    own, others = (Counter(str(tensor.shape) for _, tensor in tensors) for tensors in (copy, original))
    shared = sum(sizes[shape] * count for shape, count in (own & others).items())
    own_size, original_size = (sum(tensor.size for _, tensor in tensors) for tensors in (copy, original))
    return 10 * shared >= 9 * own_size and 10 * shared >= 3 * original_size > 0


def _without_averages(part: Part) -> list[Part]:
    """Split off the moving average that a state dict may hold, as Stable Diffusion's does under `model_ema`."""
    if type(part.value) is not dict:
        return [part]
    budget.spend(2 * len(part.tensors))
    prefixes = {name.partition(".")[0] for name, _ in part.tensors}
    averaged = {prefix for prefix in prefixes if _AVERAGE_WORDS.search(_words(prefix))}
    copy = [(name, tensor) for name, tensor in part.tensors if name.partition(".")[0] in averaged]
    rest = [(name, tensor) for name, tensor in part.tensors if name.partition(".")[0] not in averaged]
    if not copy or not _repeats(copy, rest):
        return [part]
    is_averaged = {key: key_text(key).partition(".")[0] in averaged for key in part.value}
    own, average = (
        {key: item for key, item in part.value.items() if is_averaged[key] is side} for side in (False, True)
    )
    return [Part(part.name, own, rest), Part(min(averaged) if len(averaged) == 1 else "ema", average, copy)]
