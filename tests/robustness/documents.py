"""The sample files as trees of dictionaries and lists, each with a way to write it again."""

import contextlib
import gzip
import json
import pickle
import re
import struct
import zipfile
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock
from xml.etree import ElementTree

import flatbuffers
import numpy as np
import yaml

from netloupe import ModelError
from netloupe.storage import BytesSource
from netloupe.wire import protobuf, protobuf_text
from tests.acuity import builders as acuity
from tests.dlc import builders as dlc
from tests.executorch import builders as executorch
from tests.mnn import builders as mnn
from tests.ncnn import builders as ncnn
from tests.openvino import builders as openvino
from tests.pytorch import pickling
from tests.robustness import samples
from tests.tflite import builders as tflite
from tests.wire.encoding import field
from tests.wire.flat import flat


class Document(NamedTuple):
    name: str
    tree: object
    write: Callable[[object], dict[str, bytes]]
    """Gives the whole sample, with this file changed."""


def _read_message(data):
    message = {}
    for number, (kind, start, end) in protobuf.scan(BytesSource("", data)):
        if kind == protobuf.FIXED64:
            raise ModelError("left as bytes")
        if kind == protobuf.BYTES:
            value = _read_payload(data[start:end])
        else:
            value = start if kind == protobuf.VARINT else struct.unpack("<f", data[start:end])[0]
        message.setdefault(number, []).append(value)
    return message


def _read_payload(data):
    if re.fullmatch(rb"[\w./:-][ -~]*", data):
        return data.decode()
    with contextlib.suppress(ModelError):
        return _read_message(data)
    return data


def _write_message(message):
    return b"".join(
        field(number, _write_message(value) if isinstance(value, dict) else value)
        for number, values in message.items()
        for value in values
    )


def _read_prototxt(data):
    def plain(value):
        if isinstance(value, dict):
            return {name: list(map(plain, values)) for name, values in value.items()}
        if isinstance(value, protobuf_text.Quoted):
            return str(value)
        return int(value) if value.isdigit() else value.encode()

    return plain(protobuf_text.parse(data.decode(), "").message)


def _write_prototxt(message):
    def spelled(value):
        if isinstance(value, dict):
            return b" { %s}" % _write_prototxt(value)
        return b": " + (value if isinstance(value, bytes) else json.dumps(value).encode())

    return b"".join(b"%s%s\n" % (name.encode(), spelled(value)) for name in message for value in message[name])


def _read_param(data):
    def layer(op, name, inputs, outputs, *rest):
        inputs, ports = int(inputs), int(inputs) + int(outputs)
        settings = {key: value.split(",") for key, _, value in (token.partition("=") for token in rest[ports:])}
        settings = {key: [int(v) if v.isdigit() else v.encode() for v in values] for key, values in settings.items()}
        return {0: op, 1: name, 2: list(rest[:inputs]), 3: list(rest[inputs:ports]), 4: settings}

    return [layer(*line.split()) for line in data.decode().splitlines()[2:]]


def _write_param(layers):
    def line(layer):
        inputs, outputs = layer.get(2, []), layer.get(3, [])
        words = [layer.get(0, "a"), layer.get(1, "a"), str(len(inputs)), str(len(outputs)), *inputs, *outputs]
        for key, values in layer.get(4, {}).items():
            words.append(f"{key}=" + ",".join(v.decode() if isinstance(v, bytes) else str(v) for v in values))
        return " ".join(words)

    return ncnn.param(*map(line, layers))


def _write_binary_param(layers):
    words = [ncnn.MAGIC, len(layers), len(layers)]
    for layer in layers:
        inputs, outputs = layer.get(1, []), layer.get(2, [])
        words += [layer.get(0, 26), len(inputs), len(outputs), *inputs, *outputs]
        for key, values in layer.get(3, {}).items():
            words += [key, *values] if len(values) == 1 else [-23300 - key, len(values), *values]
        words.append(-233)
    return {"net.param.bin": struct.pack(f"<{len(words)}i", *words)}


def _read_cfg(data):
    def section(header, *lines):
        settings = (line.split("=") for line in lines)
        values = {key: [int(v) if v.isdigit() else v for v in text.split(",")] for key, text in settings}
        return {0: header.rstrip("]"), 1: values}

    return [section(*part.split()) for part in data.decode().split("[")[1:]]


def _write_cfg(sections):
    def text(section):
        lines = (f"{key}={','.join(map(str, values))}\n" for key, values in section.get(1, {}).items())
        return f"[{section.get(0, 'conv')}]\n{''.join(lines)}"

    return "".join(map(text, sections)).encode()


def _read_xml(data):
    """An element is its text, or a dictionary of its attributes and of the lists of its children by tag."""

    def plain(element):
        if (element.text or "").strip():
            return int(element.text)
        parts = {key: int(text) if text.isdigit() else text for key, text in element.attrib.items()}
        for child in element:
            parts.setdefault(child.tag, []).append(plain(child))
        return parts

    return plain(ElementTree.fromstring(data))


def _write_xml(tree):
    def text(name, element):
        if not isinstance(element, dict):
            return openvino.tag(name, str(element))
        lists = {key: part for key, part in element.items() if isinstance(part, list)}
        content = "".join(text(key, child) for key, children in lists.items() for child in children)
        return openvino.tag(name, content, **{key: part for key, part in element.items() if key not in lists})

    return text("net", tree).encode()


def _write_gguf(tree):
    def text(string):
        return struct.pack("<Q", len(string)) + string.encode()

    def typed(value):
        if isinstance(value, list):
            items = list(map(typed, value))
            return 9, struct.pack("<IQ", items[0][0] if items else 0, len(items)) + b"".join(data for _, data in items)
        return (8, text(value)) if isinstance(value, str) else (4, struct.pack("<I", value))

    entries = ((text(key), *typed(value)) for key, value in tree[0].items())
    header = [b"GGUF", struct.pack("<IQQ", 3, len(tree[1]), len(tree[0]))]
    header += [key + struct.pack("<I", kind) + data for key, kind, data in entries]
    header += [text(name) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, 0, 0) for name, dims in tree[1].items()]
    return {"m.gguf": b"".join(header) + bytes(256)}


def _write_json(tree):
    return json.dumps(tree).encode()


def _write_safetensors(header):
    text = _write_json(header)
    return struct.pack("<Q", len(text)) + text + bytes(2048)


def _read_safetensors(data):
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def _write_yaml(tree):
    return yaml.dump(tree, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)).encode()


def _write_tflite(table):
    builder = flatbuffers.Builder(0)
    builder.Finish(table.Pack(builder), b"TFL3")
    return {"net.tflite": bytes(builder.Output())}


_FORMS = {
    (".onnx", ".caffemodel", ".solverstate", ".binaryproto", ".model", ".bigdl"): (_read_message, _write_message),
    (".pb", ".meta", ".mlmodel", ".pdmodel", "__model__"): (_read_message, _write_message),
    (".prototxt", ".pbtxt"): (_read_prototxt, _write_prototxt),
    (".param",): (_read_param, _write_param),
    (".cfg",): (_read_cfg, _write_cfg),
    (".xml",): (_read_xml, _write_xml),
    (".json",): (json.loads, _write_json),
    (".safetensors",): (_read_safetensors, _write_safetensors),
    (".quantize", ".yml"): (yaml.safe_load, _write_yaml),
    (".npz", ".dlc", ".pnnx.bin"): (samples.unzipped, samples.zipped),
}


def _of_samples(family):
    for case, files in samples.models(family).items():
        for name, data in files.items():
            for endings, (read, write) in _FORMS.items():
                if name.endswith(endings) and not case.startswith("positional"):
                    yield Document(f"{case}/{name}", read(data), lambda t, f=files, n=name, w=write: f | {n: w(t)})


def _acuity():
    files = samples.models("acuity")["cnn"]
    yield from _of_samples("acuity")
    weights = {key: {name: {"data": a} for name, a in arrays.items()} for key, arrays in acuity.cnn_weights().items()}
    yield Document("cnn/net.data", weights, lambda tree: files | {"net.data": pickle.dumps(acuity.object_array(tree))})


def _dlc():
    yield from _of_samples("dlc")
    for case, make in (("v3", dlc.v3_network), ("v4", lambda: dlc.v4_network().records())):
        with mock.patch.object(dlc, "flat", wraps=flat) as writer:
            records = make()
        for table, mark in (call.args for call in writer.call_args_list):
            name = "model" if mark == b"NETD" else "model.params"

            def write(tree, records=records, name=name, mark=mark):
                return {"net.dlc": dlc.archive(records | {name: records[name][:8] + flat(tree, mark)})}

            yield Document(f"{case}/{name}", table, write)


def _executorch():
    return (Document(name, *tree) for name, tree in executorch.trees().items())


def _mnn():
    for case, net in mnn.sample_nets().items():
        yield Document(case, net.table, lambda table, case=case: mnn.sample_files(case, table))


def _ncnn():
    yield from _of_samples("ncnn")
    layers = [{0: 16, 1: [], 2: [0], 3: {0: [8]}}, {0: 15, 1: [0], 2: [1], 3: {0: [8], 2: [64], 10: [1, 2]}}]
    yield Document("net.param.bin", layers, _write_binary_param)


def _as_pickle(tree):
    """A dictionary with a `shape` stands for a tensor, and one with a `class` for an object."""
    if isinstance(tree, list):
        return list(map(_as_pickle, tree))
    if not isinstance(tree, dict):
        return tree
    if "shape" in tree:
        return pickling.view(pickling.Stored(np.ones(4, "float32")), 0, tree["shape"], [0] * len(tree["shape"]))
    entries = {key: _as_pickle(value) for key, value in tree.items() if key != "class"}
    return pickling.instance(tree["class"], entries) if "class" in tree else entries


def _pytorch():
    weight = {"shape": [2, 2]}
    dense = {"class": "torch.nn.modules.linear.Linear", "_parameters": {"weight": weight}, "_modules": {}, "n": [2]}
    trees = {
        "state": {"a.weight": weight},
        "checkpoint": {
            "args": {"class": "my.Options", "sizes": [2], "name": "a"},
            "optimizer": {"param_groups": [], "state": {0: {"exp_avg": weight}}},
            "networks": [{"a.weight": weight}],
            "best": {"a.weight": weight},
        },
        "module": {"class": "torch.nn.modules.container.Sequential", "_parameters": {}, "_modules": {"0": dense}},
    }
    for name, tree in trees.items():
        yield Document(f"zip.{name}", tree, lambda tree: {"net.pt": pickling.saved(_as_pickle(tree))})
    yield Document("old.pth", trees["state"], lambda tree: {"net.pt": pickling.saved_old(_as_pickle(tree))})
    for case, files in samples.models("pytorch").items():
        name, data = next(iter(files.items()))
        members = samples.unzipped(data) if data.startswith(b"PK") else {}
        for member in (member for member in members if "/models/" in member):

            def write(tree, name=name, members=members, member=member):
                return {name: samples.zipped(members | {member: _write_json(tree)})}

            yield Document(f"{case}/{member}", json.loads(members[member]), write)


def _tflite():
    for case, file in tflite.sample_files().items() if tflite.schema else ():
        yield Document(case, file.table, _write_tflite)


def _weights_only():
    yield from _of_samples("weights_only")
    yield Document("m.gguf", [{"name": "a", "tokens": ["a"], "lists": [[1]]}, {"blk.0.weight": [2, 3]}], _write_gguf)


def _archives():
    files = {"a/net.param": samples.GAIN_NET, "a/net.bin": bytes(28)}
    yield Document("zip", files, lambda tree: {"net.zip": samples.zipped(tree, zipfile.ZIP_DEFLATED)})
    yield Document("tar.gz", files, lambda tree: {"net.tar.gz": gzip.compress(samples.tarred(tree), 1)})


_OWN = {
    "acuity": _acuity,
    "archives": _archives,
    "dlc": _dlc,
    "executorch": _executorch,
    "graphs": list,
    "mnn": _mnn,
    "ncnn": _ncnn,
    "pytorch": _pytorch,
    "tflite": _tflite,
    "weights_only": _weights_only,
}


def documents(family):
    return list(_OWN[family]() if family in _OWN else _of_samples(family))
