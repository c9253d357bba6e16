"""Choosing a kernel for each layer, as LiteRT does, and explaining why when none fits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from netloupe.catalog import Catalog
from netloupe.formats.tflite.catalog import Kernel, OperatorExtra
from netloupe.formats.tflite.checks import demands, xnnpack
from netloupe.formats.tflite.checks.fault import Fault
from netloupe.formats.tflite.checks.layer import CheckedLayer
from netloupe.formats.tflite.checks.scales import Scales
from netloupe.formats.tflite.checks.signatures import Fit, Types, fits, overwritten_type, wrong_type
from netloupe.model import Node, Value


class KernelChooser:
    """Chooses a kernel for each layer. Layers must be passed in execution order."""

    def __init__(self, catalog: Catalog, scales: Mapping[Value, Scales]) -> None:
        self._catalog = catalog
        self._scales = scales
        self._retyped: dict[Value, str] = {}
        self._fits: dict[object, list[Fit]] = {}

    def fault(self, node: Node) -> Fault | None:
        """A layer's most serious fault, if it has any."""
        if node.op == "WHILE":
            return next(_loop_faults(node), None)
        # A custom operator may have the name of a builtin one, but then `node.operator` is not set.
        extra = OperatorExtra.of(node.operator and self._catalog.get(node.op))
        if not (kernels := extra.kernels):
            return None
        chosen = [i for i, k in enumerate(kernels) if k.when and all(node.get(o) == n for o, n in k.when.items())]
        chosen = chosen or [i for i, kernel in enumerate(kernels) if not kernel.when]
        if not chosen:
            return _wrong_option(node, kernels)
        layer = CheckedLayer(node, self._scales, self._retyped)
        types = tuple(map(layer.dtype, (*node.inputs, *node.outputs)))
        key = (node.op, tuple(chosen), types, len(node.inputs))
        if key not in self._fits:
            self._fits[key] = fits([kernels[i] for i in chosen], types, len(node.inputs))
        found = self._fits[key]
        fault = self._builtin_fault(layer, types, [fit for fit in found if not fit.kernel.xnnpack])
        refusal = xnnpack.refusal(layer, extra.xnnpack_demands) if layer.codes else None
        if fault is None or not fault.is_error:
            return refusal or fault
        delegated = (fit.kernel for fit in found if fit.kernel.xnnpack and not fit.wrong)
        if not refusal and any(
            not any(each.is_error for each in demands.faults(layer, kernel)) for kernel in delegated
        ):
            return fault._replace(outcome="needs-xnnpack")
        return fault

    def _builtin_fault(self, layer: CheckedLayer, types: Types, found: Sequence[Fit]) -> Fault | None:
        fit, node = found[0], layer.node
        if fit.wrong:
            return wrong_type(node, types, found)
        for index in fit.overwritten:
            self._retyped[node.outputs[index - len(node.inputs)]] = fit.ports[index].types[0]
        if fit.overwritten:
            layer = CheckedLayer(node, self._scales, self._retyped)
        faults = list(demands.faults(layer, fit.kernel))
        faults += [overwritten_type(node, types, fit)] if fit.overwritten else []
        return min(faults, key=lambda fault: not fault.is_error, default=None)


def _wrong_option(node: Node, kernels: Sequence[Kernel]) -> Fault:
    """The fault for a layer whose options match no kernel. Only options that name an index type can cause this."""
    name = next(iter(kernels[0].when))
    cause = f"its {name} is {node.label(name)}, but must be INT32 or INT64"
    return Fault(
        "invalid-attribute", cause, "Convert the model again.", None, {"attribute": name, "value": node.get(name)}
    )


def _loop_faults(node: Node) -> Iterator[Fault]:
    """Check the result types of a WHILE's subgraphs.

    The loop sets their input types itself, so those are not compared.
    """
    condition, body = node.subgraphs.get("condition"), node.subgraphs.get("body")
    results = [(value, "bool", "condition") for value in condition.outputs[:1]] if condition else []
    if body:
        pairs, passed_through = zip(body.outputs, node.inputs, strict=False), set(body.inputs)
        results += [(value, given.stored_dtype or "", "body") for value, given in pairs if value not in passed_through]
    for value, expected, part in results:
        if expected and value.stored_dtype not in (None, expected) and value.dtype != expected:
            cause = f"its {part} gives {value.name} as {value.stored_dtype}, but must give {expected}"
            details = {"value": value.stored_dtype, "expected": expected}
            yield Fault("type-mismatch", cause, "Convert the model again.", value, details)
