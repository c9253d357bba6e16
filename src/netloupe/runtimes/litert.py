"""Running a part of a TFLite file in LiteRT, with its built-in kernels and no delegate.

LiteRT runs whole files only. So the part is packed into a new one, which holds nothing but its layers and their bodies.
"""

from __future__ import annotations

import copy
import functools
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import flatbuffers  # type: ignore[import-untyped]
import numpy as np
from ai_edge_litert import schema_py_generated as schema  # type: ignore[import-untyped]
from ai_edge_litert.interpreter import Interpreter, OpResolverType  # type: ignore[import-untyped]

from netloupe.runtimes.messages import Arrays
from netloupe.runtimes.stopwatch import Stopwatch

_ALIGNMENT = 64


def version() -> str:
    return metadata.version("ai-edge-litert")


def load(**part: Any) -> Callable[[Arrays], Arrays]:
    """Returns a function that runs a part of a file. The arguments are those of `_pack`."""
    packed = _pack(**part)

    def run(arrays: Arrays) -> Arrays:
        interpreter = _interpreter(packed, arrays)  # a new interpreter resets any state
        interpreter.invoke()
        return [_result(interpreter, port) for port in interpreter.get_output_details()]

    return run


def load_timed(steps: list[dict[str, Any]], threads: int, optimize: bool, **whole: Any) -> Stopwatch:
    """Times each layer (`steps`) in an interpreter of its own, on inputs from one run of the whole part."""
    interpreters: list[Any] = []

    def prepare(arrays: Arrays) -> None:
        values = dict(zip(whole["inputs"], arrays, strict=True))
        inner = [n for n in dict.fromkeys(n for step in steps for n in step["inputs"]) if n not in values]
        if inner:
            values.update(zip(inner, load(**whole | {"outputs": inner})(arrays), strict=True))
        for step in steps:
            packed, own = _pack(**whole | step), [values[number] for number in step["inputs"]]
            try:
                interpreters.append(_interpreter(packed, own, threads, optimize))
            except RuntimeError:  # XNNPACK refuses some layers only once it has their sizes
                interpreters.append(_interpreter(packed, own, threads))

    def time_layers(arrays: Arrays) -> list[float]:
        if not interpreters:
            prepare(arrays)
        return list(map(_seconds, interpreters))

    return Stopwatch(time_layers)


def _seconds(interpreter: Any) -> float:
    start = time.perf_counter()
    interpreter.invoke()
    return time.perf_counter() - start


def _pack(
    path: str,
    graph: int,
    bodies: list[int],
    operators: list[int],
    inputs: list[int],
    outputs: list[int],
    external: dict[str, tuple[int, int]],
) -> bytes:
    """Packs a part, given by the file's indices, as a new model. `external` has each buffer's offset and size."""
    original, contents = _open(path)
    entry = copy.copy(original.subgraphs[graph])
    entry.operators = [entry.operators[index] for index in operators]
    entry.inputs, entry.outputs = inputs, outputs
    # Layers name their bodies by position, so every subgraph keeps its place.
    subgraphs = [each if index in bodies else schema.SubGraphT() for index, each in enumerate(original.subgraphs)]
    return _Packer(original, contents, external).pack([entry, *subgraphs[1:]])


def _interpreter(packed: bytes, arrays: Arrays, threads: int = 1, with_xnnpack: bool = False) -> Any:
    """An interpreter with `arrays` as its inputs. XNNPACK, the only delegate used, is built into LiteRT."""
    resolver = OpResolverType.BUILTIN if with_xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=packed, experimental_op_resolver_type=resolver, num_threads=threads)
    ports = [(port["index"], a) for port, a in zip(interpreter.get_input_details(), arrays, strict=True)]
    for index, array in ports:
        interpreter.resize_tensor_input(index, np.array(array.shape, np.int32))
    interpreter.allocate_tensors()
    for index, array in ports:
        interpreter.set_tensor(index, np.char.encode(array) if array.dtype.kind == "U" else array)
    return interpreter


def _result(interpreter: Any, port: dict[str, Any]) -> Any:
    if 0 in port["shape"]:  # an empty tensor has no memory to read
        return np.empty(port["shape"], port["dtype"])
    return np.asarray(interpreter.get_tensor(port["index"]))


@functools.lru_cache(1)
def _open(path: str) -> tuple[Any, memoryview]:
    contents = Path(path).read_bytes()
    return schema.ModelT.InitFromPackedBuf(contents, 0), memoryview(contents)


class _Packer:
    """Copies subgraphs with only the tensors, weights and operator codes that their layers use."""

    def __init__(self, original: Any, contents: memoryview, external: dict[str, tuple[int, int]]) -> None:
        self._original, self._contents, self._external = original, contents, external
        self._codes: dict[int, int] = {}
        self._buffers: dict[tuple[int, int], int] = {}
        self._weights: list[Any] = [b""]

    def pack(self, subgraphs: list[Any]) -> bytes:
        model = schema.ModelT()
        model.version = self._original.version
        model.subgraphs = list(map(self._subgraph, subgraphs))
        model.operatorCodes = [self._original.operatorCodes[index] for index in self._codes]
        model.buffers = [schema.BufferT() for _ in self._weights]
        # Weights follow the FlatBuffer, which can't exceed 2 GB. Its length does not depend on the offsets in it.
        stored = [pair for pair in zip(model.buffers, self._weights, strict=True) if len(pair[1])]
        for buffer, weight in stored:
            buffer.offset, buffer.size = 1, len(weight)
        end, pieces = len(_flatbuffer(model)), []
        for buffer, weight in stored:
            pieces += [bytes(-end % _ALIGNMENT), weight]
            buffer.offset = end + -end % _ALIGNMENT
            end = buffer.offset + buffer.size
        return b"".join([_flatbuffer(model), *pieces])

    def _subgraph(self, original: Any) -> Any:
        numbers: dict[int, int] = {}

        def renumbered(indices: Any) -> list[int]:
            listed = () if indices is None else map(int, indices)
            return [index if index < 0 else numbers.setdefault(index, len(numbers)) for index in listed]

        subgraph = schema.SubGraphT()
        subgraph.name, subgraph.inputs, subgraph.outputs = original.name, *map(renumbered, _ports(original))
        subgraph.operators = list(map(copy.copy, original.operators or ()))
        for operator in subgraph.operators:
            operator.opcodeIndex = self._codes.setdefault(operator.opcodeIndex, len(self._codes))
            operator.inputs, operator.outputs = map(renumbered, _ports(operator))
            operator.intermediates = renumbered(operator.intermediates)
            if operator.largeCustomOptionsOffset > 1:
                options = self._slice(operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize)
                operator.customOptions, operator.largeCustomOptionsOffset = np.frombuffer(options, np.uint8), 0
        subgraph.tensors = []
        waiting = list(numbers)
        for index in waiting:
            tensor = self._tensor(original.tensors[index])
            details = tensor.quantization and tensor.quantization.details
            for field in ("scales", "zeroPoints"):  # block quantisation stores these as tensors
                if isinstance(getattr(details, field, None), int):
                    (number,) = renumbered([source := getattr(details, field)])
                    waiting += [source] if number == len(waiting) else []
                    setattr(details, field, number)
            subgraph.tensors.append(tensor)
        return subgraph

    def _tensor(self, original: Any) -> Any:
        tensor = copy.copy(original)
        if original.quantization:
            tensor.quantization = copy.copy(original.quantization)
            tensor.quantization.details = copy.copy(original.quantization.details)
            # Older converters gave a bias its kernel's quantised axis, which runtimes of their time ignored.
            if np.size(tensor.shape) == 1 and not tensor.quantization.details:
                tensor.quantization.quantizedDimension = 0
        key = tensor.buffer, getattr(tensor, "externalBuffer", 0)
        if key not in self._buffers and len(weight := self._weight(*key)):
            self._buffers[key] = len(self._weights)
            self._weights.append(weight)
        tensor.buffer, tensor.externalBuffer = self._buffers.get(key, 0), 0
        return tensor

    def _weight(self, index: int, external: int) -> Any:
        if external:
            return self._slice(*self._external[str(external)])
        buffer = self._original.buffers[index] if index else schema.BufferT()
        if buffer.offset > 1:
            return self._slice(buffer.offset, buffer.size)
        return b"" if buffer.data is None else buffer.data.data

    def _slice(self, offset: int, size: int) -> memoryview:
        return self._contents[offset : offset + size]


def _ports(owner: Any) -> tuple[Any, Any]:
    return owner.inputs, owner.outputs


def _flatbuffer(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
