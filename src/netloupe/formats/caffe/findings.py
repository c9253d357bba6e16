"""Findings about types, fields and spellings that stock Caffe would not accept. Each cause gives one finding."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from netloupe.formats.caffe.catalog import OperatorExtra, load_catalog
from netloupe.formats.caffe.net import Layer, Net
from netloupe.formats.caffe.records import Remark
from netloupe.formats.caffe.schema import enum_names, is_block_of, message_spec
from netloupe.formats.encodings import encoding_fault
from netloupe.model import Details, Finding, Node

_MAX_NAMED = 6
_MAX_SUGGESTIONS = 50


def listing(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - _MAX_NAMED:,} more" if len(unique) > _MAX_NAMED else ""
    return ", ".join(name[:80] for name in unique[:_MAX_NAMED]) + more


def net_findings(net: Net, nodes: Mapping[Layer, Node]) -> Iterator[Finding]:
    places: dict[Remark, list[Node | None]] = {remark: [None] for remark in net.remarks}
    own = set(net.layers)
    for layer in dict.fromkeys([*filter(own.__contains__, nodes), *net.layers]):  # the main graph's layers first
        for remark in dict.fromkeys(_layer_remarks(layer)):
            places.setdefault(remark, []).append(nodes.get(layer))
    forks: dict[str, list[Remark]] = {}
    placeholders = [remark for remark in places if remark.kind == "placeholder"]
    for count, (remark, where) in enumerate(places.items()):
        if remark.kind == "fork":
            forks.setdefault(remark.detail, []).append(remark)
        elif remark.kind != "placeholder":
            yield _finding(remark, where, net.is_binary, suggests=count < _MAX_SUGGESTIONS)
    for fork, remarks in forks.items():
        names = listing(".".join(remark.path) for remark in remarks)
        message = f"stock Caffe does not have {names}. The net needs a fork{f' ({fork})' if fork else ''}."
        yield Finding("warning", "needs-fork", message, places[remarks[0]][0], {"count": len(remarks)})
    if placeholders:
        words = listing(remark.detail for remark in placeholders)
        message = f"{net.file_name} is a template. Caffe can load it once values stand in place of {words}."
        yield Finding("warning", "placeholder", message, places[placeholders[0]][0])


def _layer_remarks(layer: Layer) -> Iterator[Remark]:
    known = load_catalog().get(layer.op)
    fork = known.fork if known else ""
    is_old_fork_type = layer.generation == 1 and layer.op not in enum_names("LayerType").values()
    if known and (fork or (is_old_fork_type and layer.op.isupper())):
        yield Remark("fork", (layer.op,), fork)
    elif known and (is_old_fork_type or (layer.generation == 2 and layer.op != known.name)):
        right = known.name if layer.generation == 2 else "an upper-case V1 type"
        yield Remark("spelling", ("type",), f"written as {layer.op}, not as {right}")
    if "include" in layer.attributes and "exclude" in layer.attributes:
        yield Remark("invalid", ("include",), "and exclude can't both be given")
    own = OperatorExtra.of(known).blocks
    for remark in layer.remarks:
        block = remark.path[0]
        # A type from a fork has been reported already, and that finding covers its own block.
        goes_with_type = block.startswith("field ") or block.endswith("_param")
        if known is not None:
            goes_with_type = bool(fork) and (block in own or is_block_of(block, layer.op))
        is_declared = layer.operator not in (None, known) and remark.path[-1] in _attribute_names(layer)
        if remark.kind not in ("fork", "unknown") or not (goes_with_type or is_declared):
            yield remark


def _attribute_names(layer: Layer) -> Iterable[str]:
    return layer.operator.attribute_by_name if layer.operator else ()


def _finding(remark: Remark, where: Sequence[Node | None], is_binary: bool, suggests: bool) -> Finding:
    field = ".".join(remark.path)
    others = f" (here and in {len(where) - 1:,} more)" if len(where) > 1 else ""
    if remark.kind == "invalid":
        details: Details = {"attribute": field, "layers": len(where)}
        return Finding("error", "invalid-attribute", f"{field} {remark.detail}{others}", where[0], details=details)
    if remark.kind == "encoding":
        return encoding_fault(remark.detail, field)
    if remark.kind == "spelling":
        details = {"layers": len(where)}
        return Finding(
            "error",
            "runtime-rejects",
            f"Caffe refuses {f'{field} {remark.detail}'.strip()}{others}",
            where[0],
            details=details,
        )
    effect = "ignores" if is_binary else "refuses"
    closest = _closest(remark) if suggests else None
    hint = f"Did you mean {closest}?" if closest else "Is it from a fork?"
    details = {"attribute": field, "layers": len(where)}
    return Finding(
        "warning",
        "unknown-field",
        f"stock Caffe {effect} the unknown {field}{others}. {hint}",
        where[0],
        details=details,
    )


def _closest(remark: Remark) -> str | None:
    import difflib

    spec = message_spec(remark.detail)
    names = list(spec.by_name if spec else enum_names(remark.detail).values())
    return next(iter(difflib.get_close_matches(remark.path[-1].rpartition(": ")[2][:80], names, 1, 0.8)), None)
