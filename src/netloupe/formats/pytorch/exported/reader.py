"""From the programs in a .pt2 archive to a model."""

from __future__ import annotations

import re

from netloupe import budget
from netloupe.catalog import Catalog
from netloupe.dialects.aten.catalog import load_catalog
from netloupe.dialects.aten.semantics import SEMANTICS
from netloupe.dialects.aten.signatures import Argument, Computed
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.pytorch.archive import Archive
from netloupe.formats.pytorch.exported import schema
from netloupe.formats.pytorch.exported.arguments import declared, flattened
from netloupe.formats.pytorch.exported.calls import Walk
from netloupe.formats.pytorch.exported.sizes import Sizes, describe_ranges
from netloupe.formats.pytorch.exported.weights import Weights
from netloupe.formats.pytorch.recording import Recorder
from netloupe.formats.pytorch.recording.training import training_findings
from netloupe.model import Finding, Graph, Model, Value
from netloupe.model.text import list_some

_PROGRAM = re.compile(r"models/([^/]+)\.json")
_PROGRAM_BEFORE_2_8 = "serialized_exported_program.json"
_DEFAULT_NAME = "model"
_NEWEST_SCHEMA = 8
_NUMBER_DTYPES = {"int": "int64", "float": "float32", "bool": "bool"}
_MAX_METADATA_ENTRIES = 64
_MAX_METADATA_LENGTH = 2000


def read(context: Context, archive: Archive) -> Model:
    members = _programs(context, archive)
    wanted = [name for name in members if (name or _DEFAULT_NAME).lower() == (context.graph or _DEFAULT_NAME).lower()]
    main = context.graph if context.graph in members else next(iter(wanted or members))
    catalog, weights = context.catalog(load_catalog("pytorch")), Weights(archive)
    readers = {name: _Reader(context, archive, catalog, name, member) for name, member in members.items()}
    graphs = {name: reader.read(weights) for name, reader in readers.items()}
    program = readers[main].program
    return Model(
        "pytorch",
        graphs[main],
        graphs=[each for graph in graphs.values() for each in graph.with_bodies()],
        version=f"torch.export, schema {_schema_version(program)}",
        metadata=_metadata(archive, program, readers[main].tensor_inputs),
        findings=[*weights.findings(), *readers[main].findings, *training_findings(graphs[main].with_bodies())],
        catalog=catalog,
        semantics=SEMANTICS,
    )


def _programs(context: Context, archive: Archive) -> dict[str, str]:
    """The archive member that holds each program, by program name."""
    if _PROGRAM_BEFORE_2_8 in archive:
        return {"": _PROGRAM_BEFORE_2_8}
    if members := {match[1]: match[0] for match in map(_PROGRAM.fullmatch, archive.names) if match}:
        return members
    if any(name.startswith("data/aotinductor/") for name in archive.names):
        raise ModelError(
            f"{context.name}: is an AOTInductor package, which holds machine code and no graph. "
            "Save the ExportedProgram that it was compiled from with torch.export.save, and open that."
        )
    if programs := [name for name in archive.names if name.startswith("data/executorch/")]:
        raise ModelError(f"{context.name}: holds only ExecuTorch files. Unpack and open {list_some(programs):.300}.")
    raise ModelError(f"{context.name}: is a .pt2 archive without a program: it has no member models/NAME.json.")


class _Reader:
    """Reads one exported program."""

    def __init__(self, context: Context, archive: Archive, catalog: Catalog, name: str, member: str) -> None:
        budget.spend_on_named(budget.FILE, name)
        source = archive.open(member)
        self.program = schema.decode(source, schema.Program)
        self._name = name
        self._place = source.name
        self._graph, self._signature = self.program.graph_module.graph, self.program.graph_module.signature
        if len(self._signature.input_specs) != len(self._graph.inputs):
            raise ModelError(f"{source.name}: its signature does not fit the inputs of its graph. The file is damaged.")
        self._sizes = Sizes(source.name)
        self._recorder = Recorder(catalog, name or _DEFAULT_NAME)
        self._walk = Walk(self._graph, self._recorder, self._sizes, source.name)
        types = self._graph.tensor_values
        self.tensor_inputs = {
            argument.as_tensor.name: types[argument.as_tensor.name]
            for argument, spec in zip(self._graph.inputs, self._signature.input_specs, strict=True)
            if argument.as_tensor and argument.as_tensor.name in types and not _stored_input(spec)
        }
        self.findings = self._sizes.bind(self.program, self.tensor_inputs, context.inputs)
        version = self.program.schema_version
        if (version if isinstance(version, int) else version.major) > _NEWEST_SCHEMA:
            message = f"its schema is newer than version {_NEWEST_SCHEMA}, so parts of it may have another meaning."
            self.findings.append(Finding("warning", "outdated-format", message))

    def read(self, weights: Weights) -> Graph:
        self._define_inputs(weights)
        return self._recorder.finish(flattened(self._returned(self._walk.run())))

    def _define_inputs(self, weights: Weights) -> None:
        stored, names = weights.of_program(self._name), self._walk.names
        for argument, spec in zip(self._graph.inputs, self._signature.input_specs, strict=True):
            for name, number_type in declared([argument]):
                type = self._graph.tensor_values.get(name)
                shape, dtype = self._sizes.shape(type) if type else None, names.dtype(name)
                if weight := _stored_input(spec):
                    path = weight.parameter_name or weight.buffer_name or weight.tensor_constant_name
                    tensor = weights.tensor(path, stored.get(path), shape, dtype)
                    names.define(name, self._recorder.weight(tensor, spec.parameter is not None))
                elif spec.token is not None or not name:
                    names.define(name, None)
                elif number_type:
                    value = self._recorder.input(name, (), _NUMBER_DTYPES[number_type])
                    names.define(name, Computed(value, number_type))
                else:
                    names.define(name, self._recorder.input(name, shape, dtype))

    def _returned(self, outputs: list[Argument]) -> list[Argument]:
        """What a call of the program returns. The graph's other outputs are the new contents of buffers and inputs."""
        specs, returned = self._signature.output_specs, []
        if len(specs) != len(outputs):
            raise ModelError(
                f"{self._place}: its signature does not fit the outputs of its graph. The file is damaged."
            )
        for spec, output in zip(specs, outputs, strict=True):
            mutation = spec.buffer_mutation or spec.parameter_mutation or spec.user_input_mutation
            if mutation and isinstance(output, Value):
                name = mutation.buffer_name or mutation.parameter_name or mutation.user_input_name
                self._recorder.add(self._recorder.resolve("prim::SetAttr", [output, name]), count=0)
            elif spec.token is None and not isinstance(output, str):
                returned.append(output)
        return returned


def _stored_input(spec: schema.InputSpec) -> schema.StoredInput | None:
    return spec.parameter or spec.buffer or spec.tensor_constant


def _schema_version(program: schema.Program) -> str:
    version = program.schema_version
    return str(version) if isinstance(version, int) else f"{version.major}.{version.minor}"


def _metadata(archive: Archive, program: schema.Program, inputs: dict[str, schema.TensorType]) -> dict[str, str]:
    entries = {
        "producer": f"PyTorch {program.torch_version}" if program.torch_version else "",
        "opsets": ", ".join(f"{name} {version}" for name, version in program.opset_version.items()),
        "symbolic sizes": describe_ranges(program, inputs),
        **program.graph_module.metadata,
    }
    extras = [name for name in archive.names if name.startswith(("extra/", "extra_files/"))]
    for name in extras[:_MAX_METADATA_ENTRIES]:
        entries[name] = archive.open(name).head(_MAX_METADATA_LENGTH).decode(errors="replace")
    kept = [(key[:200], text[:_MAX_METADATA_LENGTH]) for key, text in entries.items() if text and text != "{}"]
    return dict(kept[:_MAX_METADATA_ENTRIES])
