"""The JSON file that ONNX Runtime writes with `enable_profiling`."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from netloupe.analysis.overlay.profiles.claims import Claims
from netloupe.analysis.overlay.profiles.onnx_fusions import claim_parts, could_be, fusion_of, has_shape
from netloupe.analysis.overlay.profiles.onnx_names import Names, claim_by_names, is_opaque, join_inlined
from netloupe.analysis.overlay.profiles.onnx_order import claim_by_order, claim_expansions
from netloupe.analysis.overlay.profiles.profile import (
    CUT_SHORT,
    Kernel,
    Profile,
    Sizes,
    choose_column,
    of_another_model,
    require_own_names,
)
from netloupe.analysis.overlay.profiles.sizes import drop_rates, table_at, use_table
from netloupe.analysis.overlay.profiles.trace import STATISTICS, parse_trace
from netloupe.catalog import kinds
from netloupe.model import Graph, Model, Shape, Value, format_shape
from netloupe.model.facts import Table
from netloupe.model.shape import conflicts, element_count, fixed_shape
from netloupe.model.text import plural
from netloupe.ops import Lowered

_KEEP_SHAPE = kinds.CONVERSIONS | kinds.PASS_THROUGH
_MAX_COPIES = 16


def read_trace(text: str, graph: Graph, model: Model | None, column: str | None) -> Profile:
    column = choose_column(column, list(STATISTICS))
    trace = parse_trace(text, column)
    kernels = trace.kernels
    if graph.parent and trace.bodies:
        names = Names(graph)
        kernels = max(trace.bodies, key=lambda body: sum(names.exact(kernel) is not None for kernel in body))
    claims = match_kernels(kernels, graph)
    require_own_names(claims.kernels)
    if not graph.parent and not any(note.startswith(CUT_SHORT) for note in trace.notes):
        _require_main_layers(claims)
    source, kernels = f"ONNX Runtime, {trace.source}", [k for k in claims.kernels if k.time or k.op != "Fence"]
    profile = Profile(source=source, kernels=kernels, notes=trace.notes, columns=list(STATISTICS), column=column)
    if graph.parent:
        drop_rates(profile, graph)
        return profile
    sizes = _input_sizes(claims)
    table = table_at(graph, model, sizes)
    if table and not _contradiction(kernels, table):
        use_table(profile, table, sizes)
    elif contradiction := _contradiction(kernels, graph.analyse()):
        raise of_another_model(contradiction)
    return profile


def match_kernels(kernels: Sequence[Kernel], graph: Graph) -> Claims:
    claims = Claims(graph, join_inlined(kernels, graph))
    claim_by_names(claims)
    claim_by_order(claims)
    claim_expansions(claims)
    claim_parts(claims)
    return claims


def _require_main_layers(claims: Claims) -> None:
    """Rejects a profile that misses this model's main layers, unless a provider's compiled kernel may hide them."""
    lost = [kernel for kernel in claims.kernels if not kernel.layers and kernel.reason != "added"]
    if any(map(is_opaque, lost)):
        return
    products = [node for node in claims.producers if node.kind in kinds.PRODUCTS]
    if products and claims.owners.keys().isdisjoint(products) and not any(k.reason == "untraced" for k in lost):
        raise of_another_model(f"it times none of this model's {plural(len(products), 'layer')} with MACs")
    matched = sum(bool(kernel.layers) for kernel in claims.kernels)
    if len(lost) > max(matched, 2) or sum(kernel.reason == "unknown" for kernel in lost) > matched:
        raise of_another_model(f"{len(lost):,} of its kernels, such as {lost[0].name[:60]}, fit no layer of this graph")


def _contradiction(kernels: Sequence[Kernel], table: Table[Lowered]) -> str:
    """A shape that shows the profile to be another model's; empty if there is none."""
    compared, wrong = 0, []
    for kernel in kernels:
        node = kernel.layers[0] if kernel.layers else None
        result = next((value for value in node.outputs if not value.absent), None) if node else None
        if node is None or result is None or not (kernel.outputs and could_be(kernel, node)):
            continue
        is_product = node.kind in kinds.PRODUCTS
        if kernel.op != node.op and (fusion_of(kernel).parts or not is_product):
            continue
        fact, measured = table.facts.get(result), kernel.outputs[0]
        compared += 1
        # Optimisers move transposes through layers, which keeps the number of elements.
        if fact and not has_shape(measured, fact.shape, True) and not _is_rearranged(measured, fact.shape):
            text = f"{node.name} gave {format_shape(measured)} there, but gives {format_shape(fact.shape)} here"
            if is_product:
                return text
            wrong.append(text)
    return wrong[0] if len(wrong) * 4 > compared else ""


def _is_rearranged(measured: Sizes, shape: Shape | None) -> bool:
    known = element_count(dim for dim in shape or () if isinstance(dim, int)) or 1
    count = element_count(measured) or 0
    return count == known if fixed_shape(shape) is not None else count % known == 0


def _input_sizes(claims: Claims) -> dict[Value, Sizes]:
    """The measured input shapes. A profile names no values, so they are deduced from each input's first readers."""
    sizes: dict[Value, Sizes] = {}
    symbols: dict[str, int] = {}
    free = [value for value in claims.graph.inputs if value.given_shape or fixed_shape(value.shape) is None]
    weights = {tensor.shape for tensor in claims.graph.weights} if free else set()
    for _ in range(2):  # the second pass uses the named sizes found in the first
        for value in free:
            if value in sizes:
                continue
            declared = value.stored_shape
            pattern = declared and tuple(symbols.get(d, d) if isinstance(d, str) else d for d in declared)
            shape = fixed_shape(pattern) if declared and fixed_shape(declared) is None else None
            options = (
                {each for each in found if not conflicts(each, pattern)} for found in _read_as(value, claims, weights)
            )
            shape = next((found.pop() for found in options if len(found) == 1), shape)
            if shape is not None:
                sizes[value] = shape
                symbols |= {dim: size for dim, size in zip(declared or (), shape, strict=False) if isinstance(dim, str)}
    return sizes


def _read_as(value: Value, claims: Claims, weights: Container[Shape | None]) -> Iterator[Sequence[Sizes]]:
    """Lists of measured shapes that should include this value's, the most reliable list first."""
    copies = [value]
    for copy in copies:
        if len(copies) < _MAX_COPIES:
            keepers = (node for node in copy.consumers if node.kind in _KEEP_SHAPE and node.inputs[0] is copy)
            copies += [node.outputs[0] for node in keepers if node.outputs]
        for node in copy.consumers:
            kernel = claims.owners.get(node)
            if kernel is None or (node is not kernel.layers[0] and node.kind not in _KEEP_SHAPE):
                continue
            place = claims.places[kernel]
            earlier = claims.kernels[place - 1] if place else None
            ports = [port for port in node.inputs if not port.absent]
            if earlier and earlier.op in ("Transpose", "ReorderInput", "Reshape") and not earlier.layers:
                yield earlier.inputs[:1]
            if node is kernel.layers[0] and could_be(kernel, node):
                # Weights that the kernel has packed are not listed.
                is_aligned = len(ports) == len(kernel.inputs) or ports[0] is copy
                yield kernel.inputs[ports.index(copy) :][:1] if is_aligned else kernel.inputs
    for node in value.consumers:
        if kernel := claims.owners.get(node):
            yield [shape for shape in kernel.inputs if shape not in weights]
