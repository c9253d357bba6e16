"""From a TorchScript archive to a model."""

from __future__ import annotations

import re
from typing import Any

from netloupe import limits
from netloupe.dialects.aten.catalog import load_catalog
from netloupe.dialects.aten.semantics import SEMANTICS
from netloupe.errors import LimitError, ModelError
from netloupe.formats import Context
from netloupe.formats.pytorch.archive import Archive
from netloupe.formats.pytorch.pickles import Call, unpickle
from netloupe.formats.pytorch.recording.training import training_findings
from netloupe.formats.pytorch.script.code import Class, Code, Function
from netloupe.formats.pytorch.script.methods import Program, method_graph
from netloupe.model import Finding, Model

MAX_OTHER_METHODS = 8
_MAX_EXTRA_FILES = 16
_MAX_EXTRA_BYTES = 65_536
_CALLED = re.compile(r"\(self\)\.(\w+)\(")


def read(context: Context, archive: Archive) -> Model:
    try:
        return _read(context, archive)
    except RecursionError:  # the evaluator's own depth limit assumes a caller with a stack of the usual depth
        raise limits.NESTING.refusal(f"{context.name}: its code") from None


def _read(context: Context, archive: Archive) -> Model:
    code, catalog = Code(archive), context.catalog(load_catalog("pytorch"))
    module, findings = unpickle(archive)
    constants, more = unpickle(archive, "constants.pkl", "constants")
    examples = _examples(archive, findings)
    if not isinstance(module, Call) or (type := code.find_class(module.name)) is None or type.base == "Enum":
        raise ModelError(
            f"{context.name}: its data.pkl holds no module whose code is in the file. The file is damaged."
        )
    version = archive.text("version") or archive.text(".data/version")
    program = Program(
        context.name,
        int(version) if version.isdecimal() else 10,
        code,
        module,
        constants if isinstance(constants, tuple) else (),
        examples,
    )
    methods = _methods(type, context.graph)
    main = methods[0] if methods else None
    graph, own = method_graph(program, main, catalog, context.inputs)
    graphs = graph.with_bodies()
    findings += (*more, *own)
    if main is None:
        findings.append(Finding("warning", "no-wiring", "the module has no method that computes, only weights."))
    findings += training_findings(graphs)
    if any(node.op == "prim::ConstantMKLDNNTensor" for each in graphs for node in each.nodes):
        cause = "it was saved after optimize_for_inference, which leaves the weights of convolutions out of the file"
        remedy = "Save the frozen module, and optimise it after loading."
        findings.append(Finding("error", "runtime-rejects", f"{cause}, so torch.jit.load refuses it. {remedy}"))
    for method in methods[1 : 1 + MAX_OTHER_METHODS]:
        try:
            graphs += method_graph(program, method, catalog, context.inputs)[0].with_bodies()
        except LimitError as error:
            findings.append(Finding("warning", "not-followed", f"not all methods are shown: {error}"))
            break
    form = "TorchScript for mobile" if "bytecode.pkl" in archive else "TorchScript"
    return Model(
        "pytorch",
        graph,
        graphs=graphs,
        version=form,
        metadata=_metadata(archive, module),
        findings=findings,
        catalog=catalog,
        semantics=SEMANTICS,
    )


def _metadata(archive: Archive, module: Call) -> dict[str, str]:
    """The module's class, and the extra files that its author added, such as Ultralytics' class names."""
    metadata = {"class": re.sub(r"___torch_mangle_\d+\.", "", module.name).removeprefix("__torch__.")}
    for name in [name for name in archive.names if name.startswith("extra/")][:_MAX_EXTRA_FILES]:
        if 0 < (member := archive.open(name)).size <= _MAX_EXTRA_BYTES and b"\0" not in (data := member.read()):
            metadata.setdefault(name.removeprefix("extra/"), data.decode("utf-8", "replace"))
    return metadata


def _examples(archive: Archive, findings: list[Finding]) -> dict[Any, Any]:
    if "traced_inputs.pkl" not in archive:
        return {}
    examples, more = unpickle(archive, "traced_inputs.pkl", "traced_inputs", has_values=False)
    findings += more
    return examples if isinstance(examples, dict) else {}


def _methods(type: Class, wanted: str | None) -> list[Function]:
    """The methods to show: the main one, and then the public ones that take tensors and that no other method calls."""
    called = {name for method in type.methods.values() for name in _CALLED.findall(method.text)}
    called.update(type.listed("__forward_hooks__"), type.listed("__forward_pre_hooks__"))
    names = [name for name in (wanted, "forward") if name is not None and name in type.methods]
    names += (
        name
        for name, method in type.methods.items()
        if not name.startswith("_") and name not in called and method.takes_tensors
    )
    return [type.methods[name] for name in dict.fromkeys(names)]
