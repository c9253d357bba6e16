"""Telling a training checkpoint's model from its copies and from the state of the training.

No file marks them, so this goes by the keys that trainers commonly use, and by the shapes of the tensors.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from netloupe import budget
from netloupe.formats.pytorch.saved.walking import as_tensor, key_text, named_tensors
from netloupe.formats.pytorch.tensors import StoredTensor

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
    """Its keys in the file, such as "state_dict"; empty for the whole."""
    value: Any
    tensors: list[tuple[str, StoredTensor]]
    is_training_state: bool = False

    @property
    def size(self) -> int:
        return sum(tensor.size for _, tensor in self.tensors)


def split(root: Any) -> list[Part]:
    """The model, and then all else that holds tensors."""
    parts = list(_parts("", root, 0))
    weights = [part for part in parts if not part.is_training_state]
    originals = [part for part in weights if not _is_copy(part, weights)] or weights[:1]
    named = [part for part in originals if _MODEL_KEY.fullmatch(_words(part.name.rpartition(".")[2]))]
    chosen = [max(named, key=lambda part: part.size)] if named else originals
    if not chosen:
        return parts or [Part("", root, [])]
    others = [part for part in parts if not any(part is own for own in chosen)]
    if len(chosen) > 1 or as_tensor(chosen[0].value) is not None:
        return [_joined(chosen), *others]
    return [*_without_averages(chosen[0]), *others]


def _words(key: str) -> str:
    """Both "modelEMA" and "model_ema2" as "model ema"."""
    return " ".join(re.findall("[a-z]+(?:32)?", re.sub("(?<=[a-z])(?=[A-Z])", " ", key[:200]).lower()))


def _parts(name: str, value: Any, depth: int) -> Iterator[Part]:
    budget.spend(budget.GRAPH)
    is_optimizer = type(value) is dict and "param_groups" in value
    is_training_state = is_optimizer or bool(_TRAINING_WORDS.search(_words(name.rpartition(".")[2])))
    if not is_training_state and depth < _MAX_DEPTH and _is_checkpoint(value):
        inner = [part for key, item in value.items() for part in _parts(_path(name, key_text(key)), item, depth + 1)]
        # Below the top, only a dict that holds more than weights is taken apart.
        if not depth or any(part.is_training_state or _AVERAGE_WORDS.search(_words(part.name)) for part in inner):
            yield from inner
            return
    if tensors := named_tensors(value):
        yield Part(name, value, tensors, is_training_state)


def _is_checkpoint(value: Any) -> bool:
    """A dict of named parts, unlike a state dict, whose keys name tensors."""
    if type(value) is not dict or len(value) > _MAX_PARTS:
        return False
    budget.spend(budget.RECORD * len(value))
    tensors = [key for key, item in value.items() if as_tensor(item) is not None]
    if any(type(key) is str and "." in key for key in tensors):
        return False
    return any(
        type(item) not in (str, int, float, bool, type(None)) for key, item in value.items() if key not in tensors
    )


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
    """A state dict may hold its own moving average, as Stable Diffusion's does under `model_ema`."""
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
