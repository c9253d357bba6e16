"""All that users do to a model. Whatever the file, only ModelError may come of it."""

import contextlib
import io
import zlib

import netloupe
from netloupe import ModelError
from netloupe.convert.files import write_one_file
from netloupe.convert.model import to_onnx
from netloupe.formats import Context
from netloupe.loading import read_model
from netloupe.render.export import FORMATS, plan
from netloupe.storage import BytesSource, MemoryFolder
from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session

MOST_PARTS = 12
MOST_CONVERTED_BYTES = 2**26


def opened(files, catalogs=()):
    """The model in the first of these files."""
    sources = {name: BytesSource(name, data) for name, data in files.items()}
    catalogs = [BytesSource("mine.json", data) for data in catalogs]
    return read_model(Context(next(iter(sources.values())), MemoryFolder(sources), catalogs=catalogs))


def written(folder, files):
    """The path of the first."""
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder / next(iter(files))


def complaints(content):
    try:
        model = opened(content) if isinstance(content, dict) else netloupe.load(content)
    except netloupe.ModelError as error:
        return str(error)
    return " ".join(finding.message for finding in netloupe.check(model))


def exercise(files, catalogs=(), outputs=None):
    """Whether the files opened. Drawing takes most of the time, so by default their content picks one output."""
    try:
        model = opened(files, catalogs)
    except ModelError as error:
        if ": " not in str(error):
            raise AssertionError("the message names no place") from error
        return False
    choice = zlib.crc32(b"".join([*files.values(), *catalogs])) % len(OUTPUTS)
    use(model, [OUTPUTS[choice]] if outputs is None else outputs)
    return True


def use(model, outputs):
    for graph in model.graphs:
        graph.analyse()
    str((model.parameters, model.macs, model.uncounted))
    "".join(map(str, netloupe.check(model))).encode()
    for tensor in model.graph.weights[:MOST_PARTS]:
        with contextlib.suppress(ModelError):
            tensor.numpy()
            tensor.dequantized()
    for output in outputs:
        output(model)


def _picture(model):
    FORMATS["svg"].to_bytes(plan(model, everything=True))


def _data(model):
    for extension in ("dot", "json"):
        FORMATS[extension].to_bytes(plan(model))


def _panels(model):
    session = Session()
    session.open(model)
    requests = [(name, {}) for name in ("summary", "layers", "weights", "receptive-fields", "index", "structure")]
    requests += [("node", {"node": node.index}) for node in model.graph.nodes[:MOST_PARTS]]
    requests += [(name, {"slot": 0}) for name in ("tensor", "statistics", "tensor-values", "tensor-slice")]
    for name, params in requests:
        with contextlib.suppress(RequestError):
            session.reply(name, params)


def _onnx(model):
    with contextlib.suppress(ModelError):
        converted = to_onnx(model)
        if converted.large_bytes < MOST_CONVERTED_BYTES:
            write_one_file(converted, io.BytesIO())


def _diff(model):
    with contextlib.suppress(ModelError):
        assert netloupe.diff(model, model).verdict != "different"


OUTPUTS = (_picture, _data, _panels, _onnx, _diff)
