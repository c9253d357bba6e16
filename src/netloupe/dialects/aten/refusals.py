"""The element types and settings that PyTorch's kernels refuse. Only `check` imports this."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from netloupe.catalog import kinds
from netloupe.model import Details, Finding, Graph, Node, Value
from netloupe.model.dtypes import is_float

_PROMOTE = ("outer", "ger", "kron", "einsum", "addr", "_int_mm", "_scaled_mm", "_weight_int")
"""The name prefixes of the products that accept operands of different types."""
_NO_OPERANDS = frozenset(("attn_mask", "attn_bias", "mask", "key_padding_mask", "batch_sizes", "offs", "dtype"))
_UNDER_AUTOCAST = frozenset(("float16", "bfloat16", "float32"))
_INDICES = ("indices", "index")
_INDEXED = frozenset(("embedding", "embedding_bag", "gather", "gather_elements", "gather_nd", "scatter"))
_NEED_FLOATS = frozenset(("softmax", "log_softmax", "reduce_mean", "gelu", "batch_norm", "layer_norm", "group_norm"))


def refusals(graphs: Sequence[Graph], explained: Container[Node | None]) -> list[Finding]:
    """Report each fault once, at its first layer. Subgraphs are skipped, since they may never run."""
    places: dict[tuple[str, str], list[tuple[Node, Finding]]] = {}
    for graph in (graph for graph in graphs if graph.parent is None):
        # A file that states no shape for an input states no type either.
        guessed = {value for value in graph.inputs if value.stored_shape is None}
        for node in graph.nodes:
            is_guess = not guessed.isdisjoint(node.inputs)
            if node not in explained and _should_check(node):
                faults = _setting_faults(node) if is_guess else (*_setting_faults(node), *_type_faults(node))
                if finding := next(iter(faults), None):
                    places.setdefault((node.op, finding.message), []).append((node, finding))
            if node.operator is None or (is_guess and not _settles_type(node)):
                guessed.update(node.outputs)
    return [_for_all(*found[0], len(found)) for found in places.values()]


def _for_all(node: Node, finding: Finding, count: int) -> Finding:
    message = f"{finding.message.rstrip('.')} (likewise {count - 1:,} more)" if count > 1 else finding.message
    return finding._replace(message=message, node=node, details={**finding.details, "layers": count})


def _should_check(node: Node) -> bool:
    """Whether to check a layer: an ATen operator on plain tensors, which no exporter has run and stored a shape for."""
    is_plain = node.operator is not None and "::" not in node.op and "." not in node.op and "quantized" not in node.op
    is_checked = any(value.stored_shape is not None for value in node.outputs)
    return is_plain and not is_checked and not any(value.quantization for value in node.inputs)


def _settles_type(node: Node) -> bool:
    """Whether the layer's result type is independent of the type of the model's input."""
    return "dtype" in node.attributes or (bool(node.stored_weights) and node.kind in kinds.PRODUCTS | {"embedding"})


def _tensors(node: Node) -> Iterator[tuple[str, Value, str]]:
    """The name, value and type of each argument that is a tensor of a known type."""
    for port, value in zip(node.operator.inputs if node.operator else (), node.inputs, strict=False):
        if (port.role != "shape" or port.name in _INDICES) and value.dtype:
            yield port.name, value, value.dtype


def _type_faults(node: Node) -> Iterator[Finding]:
    tensors = list(_tensors(node))
    operands = [(name, dtype) for name, _, dtype in tensors if name not in _NO_OPERANDS]
    details: Details
    needs_one_type = (node.kind in kinds.PRODUCTS and not node.op.startswith(_PROMOTE)) or node.kind == "prelu"
    if needs_one_type and (other := next((each for each in operands if each[1] != operands[0][1]), None)):
        (name, dtype), can_run = operands[0], {dtype for _, dtype in operands} <= _UNDER_AUTOCAST
        hint = "It runs only under torch.autocast." if can_run else "Give them one type."
        message = f"its {name} is {dtype}, but its {other[0]} is {other[1]}. {hint}"
        details = {"tensor": other[0], "value": other[1], "expected": dtype}
        yield Finding("warning" if can_run else "error", "type-mismatch", message, details=details)
    for name, _, dtype in tensors:
        wanted = ""
        if name in _INDICES and node.kind in _INDEXED:
            is_lookup = node.kind.startswith("embedding")
            wanted = "int64" if is_float(dtype) or (is_lookup and dtype not in ("int32", "int64")) else ""
        elif (node.op, name) in (("where", "condition"), ("masked_fill", "mask")):
            wanted = "bool" if dtype not in ("bool", "uint8") else ""  # older releases also take uint8
        elif name == "input" and node.kind in _NEED_FLOATS:
            has_own = "dtype" in node.attributes or any(name == "dtype" for name, _, _ in tensors)
            wanted = "float32" if not (is_float(dtype) or dtype.startswith("complex") or has_own) else ""
        if wanted:
            message = f"{node.op} takes no {dtype} as its {name}. Convert it to {wanted} first."
            details = {"tensor": name, "value": dtype, "expected": wanted}
            yield Finding("error", "type-mismatch", message, details=details)


def _setting_faults(node: Node) -> Iterator[Finding]:
    def numbers(name: str) -> list[int]:
        """An attribute's integers. A single number is repeated for three axes."""
        stated = node.get(name)
        listed = stated if isinstance(stated, list | tuple) else [stated]
        return [*listed] * (3 if len(listed) == 1 else 1) if all(type(n) is int for n in listed) else []

    details: Details
    if node.kind in kinds.POOLS - {"unpool"}:
        for padding, kernel in zip(numbers("padding"), numbers("kernel_size"), strict=False):
            if padding > kernel // 2 and all(step == 1 for step in numbers("dilation")):
                message = f"its padding of {padding} is more than half of its kernel of {kernel}"
                details = {"attribute": "padding", "value": padding, "limit": kernel // 2}
                yield Finding("error", "invalid-attribute", message, details=details)
    elif node.kind == "deconvolution":
        for extra, *steps in zip(numbers("output_padding"), numbers("stride"), numbers("dilation"), strict=False):
            if extra >= max(steps) > 0:
                message = f"its output_padding of {extra} must be less than its stride or its dilation"
                details = {"attribute": "output_padding", "value": extra, "limit": max(steps) - 1}
                yield Finding("error", "invalid-attribute", message, details=details)
