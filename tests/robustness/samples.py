"""The small files that damage starts from. A sample is files by name, and its first is the one to open."""

import gzip
import importlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

from tests.dlc.builders import archive as zipped

GAIN_NET = b"7767517\n3 3\nInput data 0 1 data 0=8 1=8 2=3\nGain gain 1 1 data out 0=3 1=1\nReLU relu 1 1 out y\n"
GAIN = {
    "name": "Gain",
    "kind": "scale",
    "category": "Normalization",
    "rule": "same",
    "summary": "Multiplies each channel by a gain.",
    "attributes": [
        {"id": 0, "name": "channels", "type": "int32", "default": 0},
        {"id": 1, "name": "has_offset", "type": "int32", "default": 0, "enum": {"0": "no", "1": "yes"}},
        {"id": 2, "name": "groups", "type": "int32", "default_from": "channels"},
    ],
    "weights": [
        {"name": "gain", "role": "scale", "extra": {"shape": ["channels"], "flagged": True}},
        {"name": "offset", "role": "bias", "extra": {"shape": ["channels"], "when": "has_offset"}},
    ],
}
LISTED = {"category": "Layer", "attributes": [{"name": "channels", "type": "int32", "default": 0, "visible": False}]}
CATALOGS = {
    "own": {"version": 1, "format": "ncnn", "operators": [GAIN, {"name": "ReLU", "category": "Math"}]},
    "nested": [{"name": "Gain", "schema": LISTED}],
    "flat": [{"name": "Gain", **LISTED, "inputs": [{"name": "x"}]}, {"name": "ReLU", "description": "Clips."}],
}
OVERLAYS = {
    "times.csv": b"layer,time (ms)\ndata,0.5\ngain,1.25\nrelu,1200.75\n",
    "times.json": b'{\n "data": 0.5,\n "gain": 1.25,\n "relu": 1200.75\n}\n',
    "records.json": b'[{"name": "gain", "ms": 1.25},\n {"name": "relu", "ms": 2}]\n',
    "ncnn.log": b"Gain     gain     1.25ms    |  [8, 8, 3 *1] -> [8, 8, 3 *1]\nReLU     relu     0.50ms    |\n",
    "caffe.log": b"I0102 10:00:00.1 7 caffe.cpp:400]      gain\tforward: 1.25 ms.\n",
    "trace.json": b'[\n{"cat": "Node", "ts": 1, "dur": 1250, "name": "gain_kernel_time", "args": {"op_name": "Gain", '
    b'"node_index": "1", "output_type_shape": [{"float": [3, 8, 8]}]}},\n{"cat": "Session", "name": "model_run"}\n]\n',
    "trtexec.json": b'[{"count": 2}\n, {"name": "gain + PWN(relu)", "timeMs": 3, "averageMs": 1.25}\n]\n',
    "trtexec.log": b"[I] Time(ms) Avg.(ms) Time(%) Layer\n[I] 3.00 1.2500 100.0 {ForeignNode[gain...gain]}\n",
    "benchmark.csv": b"node type, first, avg_ms, %, cdf%, mem KB, times called, name\n"
    b"Gain, 0.5, 1.25, 100%, 100%, 0, 1, [out]:1\n",
}


def families():
    """The folders of tests that have samples."""
    return sorted(path.parent.name for path in Path(__file__).parents[1].glob("*/builders.py"))


def models(family):
    samples = importlib.import_module(f"tests.{family}.builders").samples()
    return {
        case: {name: data.encode() if isinstance(data, str) else bytes(data) for name, data in files.items()}
        for case, files in samples.items()
    }


def catalogs():
    return {case: json.dumps(document, indent=1).encode() for case, document in CATALOGS.items()}


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def tarred(files, form=tarfile.PAX_FORMAT):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=form, encoding="utf-8") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue().rstrip(b"\0") + bytes(1536)


def archives():
    files = {"模型/net.param": GAIN_NET, "模型/net.bin": bytes(28)}
    return {
        "stored": {"net.zip": zipped(files)},
        "deflated": {"net.zip": zipped(files, zipfile.ZIP_DEFLATED)},
        "tar": {"net.tar": tarred(files)},
        "long-names": {"net.tar": tarred({"a" * 120 + ".param": GAIN_NET}, tarfile.GNU_FORMAT)},
        "tar.gz": {"net.tar.gz": gzip.compress(tarred(files), mtime=0)},
        "nested": {"net.zip": zipped({"inner.zip": zipped(files)})},
        "gz": {"net.param.gz": gzip.compress(GAIN_NET, mtime=0), "net.bin.gz": gzip.compress(bytes(28), mtime=0)},
    }
