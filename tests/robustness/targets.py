"""Every parser as a target for damage. The seeded tests and fuzz/run.py share them."""

import contextlib
import dataclasses
import functools
import json
import pickle
from collections import OrderedDict, deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from flatbuffers import flexbuffers as flexbuffers_writer

from netloupe import ModelError
from netloupe.analysis.overlay import read_overlay
from netloupe.analysis.query import QueryError, search_with_subgraphs
from netloupe.formats.registry import installed_formats
from netloupe.render.export import FORMATS, plan
from netloupe.storage import BytesSource, decode_text
from netloupe.wire import flatbuffers, flexbuffers, protobuf, protobuf_text
from netloupe.wire.pickle import Unpickler, read_pickle
from netloupe.wire.zip import ZipArchive
from tests.robustness import samples
from tests.robustness.exercise import exercise, opened

PYTORCH_FORMS = {"export": "export", "script": "script", "packed": "script"}
"""By the first word of a sample's name. All other samples are files of `torch.save`."""


class Seed(NamedTuple):
    name: str
    data: bytes
    run: Callable[[bytes], object]
    """Takes the damaged `data`. Any exception is a fault."""


def vocabulary(target):
    """The names of a format's operators and attributes."""
    name = "ncnn" if target in ("catalogs", "search") else target.partition("-")[0]
    operators = [op for form in installed_formats() if form.name == name and form.catalog for op in form.catalog()]
    return sorted({op.name for op in operators} | {item.name for op in operators for item in op.attributes})


def _file_seeds(cases):
    """Each file of each sample, with the others left whole."""
    return [
        Seed(f"{case}/{name}", data, lambda data, files=files, name=name: exercise(files | {name: data}))
        for case, files in cases.items()
        for name, data in files.items()
    ]


def _family(family, *endings):
    cases = samples.models(family)
    return _file_seeds({case: files for case, files in cases.items() if next(iter(files)).endswith(endings or "")})


def _named(family, word, wanted=True):
    """The samples whose name starts with a word, or the others."""
    cases = samples.models(family)
    return _file_seeds({case: files for case, files in cases.items() if case.startswith(word) == wanted})


def _pytorch(form):
    """The whole files, and each member of an archive on its own, so that damage gets past the ZIP's offsets."""
    cases = {
        case: files
        for case, files in samples.models("pytorch").items()
        if form == PYTORCH_FORMS.get(case.partition("-")[0], "save")
    }
    return _file_seeds(cases) + [
        Seed(f"{case}/{member}", data, functools.partial(_exercise_member, name, members, member))
        for case, files in cases.items()
        for name, members in ((name, samples.unzipped(data)) for name, data in files.items() if data.startswith(b"PK"))
        for member, data in members.items()
        if member.endswith((".pkl", ".py", ".json"))
    ]


def _exercise_member(name, members, member, data):
    return exercise({name: samples.zipped(members | {member: data})})


def _wire(read, contents):
    def run(data):
        with contextlib.suppress(ModelError):
            read(BytesSource("sample", data))

    return [Seed(str(index), data, run) for index, data in enumerate(contents())]


def _contents(family, ending):
    return [data for files in samples.models(family).values() for name, data in files.items() if name.endswith(ending)]


def _walk_message(message):
    for number in message.fields:
        message.integer(number), message.strings(number), message.slice(number)
        for read in (message.integers, message.floats, message.doubles):
            with contextlib.suppress(ModelError):
                read(number)
        with contextlib.suppress(ModelError):
            for inner in message.messages(number):
                _walk_message(inner)


def _walk_text(source):
    values = [protobuf_text.parse(decode_text(source.read()), source.name).message]
    for value in values:
        if isinstance(value, str):
            protobuf_text.integer(value), protobuf_text.real(value)
        else:
            values += [inner for field in value.values() for inner in field]


def _walk_tables(source):
    """Without a schema, so every slot is read as every type."""
    tables = [flatbuffers.FlatBuffer(source).root()]
    for table in tables:
        for slot in range(min(table.slot_count, 12)):
            for read in (table.string, table.strings, table.blob, functools.partial(table.numbers, code="q")):
                with contextlib.suppress(ModelError):
                    read(slot)
            with contextlib.suppress(ModelError):
                tables += table.tables(slot) if len(tables) < 100 else []


def _read_entries(source):
    archive = ZipArchive(source)
    for name in archive.entries:
        with contextlib.suppress(ModelError):
            entry = archive.open(name)
            entry.read(entry.size // 2), entry.head(100)


def _flexbuffers():
    options = {"a": [1, 2.5, "text", None, True, b"\0\1"], "map": {"deep": [[1, 2], [2**40]]}}
    return [bytes(flexbuffers_writer.Dumps(value)) for value in (options, [1, 2, 3], "text")]


def _pickles():
    value = OrderedDict(a=[1, 300, 2**70, 0.5, None, True], b=("x" * 5000, (), (1, 2, 3, 4)), c={"d": {}})
    return [pickle.dumps(value, protocol) for protocol in (2, 3, 4, 5)] + [pickle.dumps([b"ab", bytearray(3)], 5)]


def _pickled_calls():
    value = [deque([1, 2**70]), {1: {2.5}, (3,): frozenset("a")}, OrderedDict(a=b"\xff"), Path("a"), len]
    return [pickle.dumps(value, protocol) for protocol in range(6)] + [b"(S'a'\nia\nb\n(ca\nb\n2o\x82\x01)}\x92\x87."]


def _catalogs():
    files = {"net.param": samples.GAIN_NET, "net.bin": bytes(28)}
    return [Seed(case, data, lambda data: exercise(files, [data])) for case, data in samples.catalogs().items()]


def _overlays():
    model = opened({"net.param": samples.GAIN_NET})
    job = plan(model)

    def run(data):
        with contextlib.suppress(ModelError):
            overlay = read_overlay(BytesSource("times", data), model.graph)
            FORMATS["svg"].to_bytes(dataclasses.replace(job, overlay=overlay))

    return [Seed(name, data, run) for name, data in samples.OVERLAYS.items()]


def _search():
    model = opened(samples.models("ncnn")["text"])

    def run(data):
        with contextlib.suppress(QueryError):
            search_with_subgraphs(data.decode(errors="replace"), model)

    vectors = json.loads((Path(__file__).parents[1] / "analysis" / "query_vectors.json").read_bytes())
    return [Seed(str(index), case[0].encode(), run) for index, case in enumerate(vectors["matches"])]


TARGETS = {
    "acuity": lambda: _family("acuity"),
    "bigdl": lambda: _family("bigdl"),
    "caffe-binary": lambda: _family("caffe", ".caffemodel", ".solverstate", ".binaryproto"),
    "caffe-text": lambda: _family("caffe", ".prototxt"),
    "coreml-network": lambda: _named("coreml", "program", wanted=False),
    "coreml-program": lambda: _named("coreml", "program"),
    "darknet": lambda: _family("darknet"),
    "dlc": lambda: _family("dlc"),
    "executorch": lambda: _family("executorch"),
    "gguf": lambda: _family("weights_only", ".gguf"),
    "keras": lambda: _family("keras"),
    "mnn": lambda: _family("mnn"),
    "ncnn-binary": lambda: _family("ncnn", ".bin"),
    "ncnn-text": lambda: _family("ncnn", ".param"),
    "npy": lambda: _family("weights_only", ".npy", ".npz"),
    "onnx": lambda: _family("onnx"),
    "openvino": lambda: _family("openvino"),
    "paddle-binary": lambda: _named("paddle", "binary"),
    "paddle-json": lambda: _named("paddle", "json"),
    "paddle-weights": lambda: _named("paddle", "weights"),
    "pnnx": lambda: _family("pnnx"),
    "pytorch-export": lambda: _pytorch("export"),
    "pytorch-save": lambda: _pytorch("save"),
    "pytorch-script": lambda: _pytorch("script"),
    "safetensors": lambda: _family("weights_only", ".safetensors", ".json"),
    "tensorflow-checkpoint": lambda: _named("tensorflow", "checkpoint"),
    "tensorflow-graph": lambda: _named("tensorflow", "checkpoint", wanted=False),
    "tflite": lambda: _family("tflite"),
    "archives": lambda: _file_seeds(samples.archives()),
    "catalogs": _catalogs,
    "overlays": _overlays,
    "search": _search,
    "flatbuffers": lambda: _wire(_walk_tables, lambda: _contents("tflite", ".tflite")),
    "flexbuffers": lambda: _wire(flexbuffers.decode, _flexbuffers),
    "pickle": lambda: _wire(lambda source: read_pickle(source, {"collections.OrderedDict"}), _pickles),
    "pickle-calls": lambda: _wire(lambda source: Unpickler(source).load(), _pickled_calls),
    "protobuf": lambda: _wire(lambda source: _walk_message(protobuf.Message(source)), lambda: _contents("onnx", "x")),
    "protobuf-text": lambda: _wire(_walk_text, lambda: _contents("caffe", ".prototxt")),
    "zip": lambda: _wire(_read_entries, lambda: _contents("dlc", ".dlc") + _contents("weights_only", ".npz")),
}
"""Each target's seeds, made when they are asked for."""
