"""`check` against the interpreter's own verdicts, with its builtin kernels and with XNNPACK."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

import netloupe
from netloupe.formats.tflite.catalog import OperatorExtra, load_catalog
from netloupe.formats.tflite.checks import demands, signatures, xnnpack
from netloupe.formats.tflite.tensors import DTYPES
from tests.tflite import builders
from tests.tflite.builders import File, affine, noise
from tests.tflite.mutating import CASES, CHANNEL_AXES, mutant
from tests.tflite.verdicts import refusals

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the interpreter needs child processes")

BUILTINS = [operator for operator in load_catalog() if operator.id is not None]


def findings(file):
    return netloupe.check(netloupe.load(bytes(file)), values=False)


def outcomes(data):
    """The reader's and the shapes' errors are refusals too, and so is what only older runtimes load."""
    refuses = {True: "refused", False: ""}
    return {
        f.details.get("outcome", refuses[f.severity == "error" or f.code == "outdated-format"]) for f in findings(data)
    }


def agrees(ours, builtin, delegated):
    if builtin and delegated:
        return bool(ours & {"refused", "nonsense"})
    if builtin or delegated:
        return "refused" not in ours and bool(ours - {""})
    return not ours & {"refused", "needs-xnnpack"}


def test_the_verdict_on_a_changed_type_scale_or_version_is_the_interpreters():
    keys = [(case, seed) for case in CASES for seed in range(30 if case in CHANNEL_AXES else 4)]
    jobs = [mutant(*key)[0].job() for key in keys]
    verdicts = refusals(jobs)
    # A root of a negative number is the fault of the data.
    wrong = [
        (key, ours, reasons)
        for key, (data, _), reasons in zip(keys, jobs, verdicts, strict=True)
        if not agrees(ours := outcomes(data), *reasons) and "only defined for" not in reasons[0]
    ]
    assert wrong == []
    assert len({tuple(map(bool, reasons)) for reasons in verdicts}) >= 3


def test_the_versions_of_every_operator_are_the_interpreters():
    asked = []
    for operator in BUILTINS:
        first, last = OperatorExtra.of(operator).versions or (1, 0)
        asked += [(operator.name, version, first <= version <= last) for version in {first - 1, first, last, last + 1}]
    files = []
    for op, version, _ in asked:
        file = File()
        file.table.operatorCodes[file.opcode(op)].version = version
        files.append(bytes(file))
    found = ["Didn't find op" not in reason for reason, _ in refusals([(data, {}) for data in files])]
    assert [(op, version) for (op, version, known), has in zip(asked, found, strict=True) if known != has] == []
    sample = random.Random(0).sample(range(len(files)), 30)
    assert [outcomes(files[index]) != {"refused"} for index in sample] == [found[index] for index in sample]


def test_the_catalogue_names_only_known_types_and_demands():
    for operator in BUILTINS:
        extra = OperatorExtra.of(operator)
        assert set(extra.xnnpack_demands.split()) <= set(xnnpack.DEMANDS)
        assert {name for kernel in extra.kernels for name in kernel.demands.split()} <= set(demands.DEMANDS)
        ports = [port for fit in signatures.fits(extra.kernels, (None,) * 60, 50) for port in fit.ports]
        assert {dtype for port in ports for dtype in port.types} <= set(DTYPES.values()), operator.name


def codes(net, name, scale=0.5, zero=0, dtype="int8"):
    return net.tensor(name, (2, 4), dtype, quantization=affine([scale], [zero]))


def chain(op, *scales, dtype="int8"):
    net = File().main
    x = net.input("x", (2, 4), dtype, quantization=affine([scales[0]]))
    for index, scale in enumerate(scales[1:]):
        inputs = [x, [0, 1]] if op == "TRANSPOSE" else [x]
        x = net.op(op, inputs, codes(net, f"y{index}", scale, dtype=dtype))
    return net.returns(x)


def joining(dtype):
    net = File().main
    inputs = [net.input(name, (1, 4), dtype, quantization=affine([s])) for name, s in (("left", 0.5), ("right", 0.25))]
    return net.returns(net.op("CONCATENATION", inputs, codes(net, "joined", dtype=dtype), "Concatenation"))


def with_an_integer_between():
    net = File().main
    middle = net.op("RELU", [net.input("x", (2, 4))], net.tensor("middle", (2, 4), "int32"))
    return net.returns(net.op("TANH", [middle]), net.op("ELU", [middle]))


def with_a_type_that_the_runtime_sets():
    net = File().main
    x = net.input("x", (2, 4))
    return net.returns(net.op("TANH", [net.op("NEG", [x], net.tensor("middle", (2, 4), "int32"))]))


def without_a_bias():
    net = File().main
    inputs = [net.input("x", (1, 2, 2, 3)), noise(4, 1, 1, 3)]
    return net.returns(net.op("CONV_2D", inputs, None, "Conv2D", stride_h=1, stride_w=1))


def dense_with_tanh():
    net = File().main
    inputs = [net.input("x", (1, 3)), noise(4, 3), noise(4)]
    return net.returns(net.op("FULLY_CONNECTED", inputs, None, "FullyConnected", fused_activation_function=4))


def loop_on_a_number():
    file = builders.loop()
    file.subgraphs[1].outputs, file.subgraphs[1].operators = file.subgraphs[1].inputs[:1], []
    return file


def test_one_cause_is_one_finding_and_its_severity_says_who_refuses():
    cases = [
        (joining("int8"), "EE", "error", "joined (CONCATENATION): its input right has scale 0.25"),
        (joining("uint8"), "..", None, ""),
        (with_an_integer_between(), "EE", "error", "middle (RELU): its output is int32"),
        (with_a_type_that_the_runtime_sets(), "..", "warning", "but LiteRT makes it float32"),
        (chain("LOGISTIC", 0.5, 0.5), "E.", "warning", "LiteRT runs it only with XNNPACK"),
        (chain("TRANSPOSE", 0.5, 0.25), ".E", "warning", "LiteRT runs it only without XNNPACK"),
        (chain("SQUEEZE", 0.5, 0.25), "..", "warning", "does not rescale"),
        (chain("FLOOR", 0.5, 0.5, 0.5, 0.5), "EE", "error", "(2 more like it)"),
        (without_a_bias(), "EE", "error", "has no bias"),
        (dense_with_tanh(), "EE", "error", "can't have TANH fused"),
        (loop_on_a_number(), "EE", "error", "but must give bool"),
    ]
    verdicts = refusals([(bytes(file), {}) for file, *_ in cases])
    for (file, refusers, severity, words), reasons in zip(cases, verdicts, strict=True):
        found = findings(file)
        assert "".join("E" if reason else "." for reason in reasons) == refusers, words
        assert [(f.severity, words in str(f)) for f in found] == [(severity, True)] * bool(severity), found


def test_a_finding_has_its_numbers_as_fields():
    (finding,) = findings(joining("int8"))
    assert finding.details == {"tensor": "right", "value": [0.25, 0], "expected": [0.5, 0], "outcome": "refused"}


def test_opening_a_file_does_not_import_the_checks(tmp_path):
    (tmp_path / "net.tflite").write_bytes(bytes(joining("int8")))
    code = (
        "import netloupe, sys; netloupe.load('net.tflite').macs; print('netloupe.formats.tflite.checks' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stdout == "False\n"
    )


@pytest.mark.parametrize(("bias", "parameters"), [(noise(4), 16 + 4), (np.zeros(4, np.float32), 16 + 4 + 4)])
def test_weights_in_one_buffer_count_once_unless_they_are_merged_zeros(bias, parameters):
    net = File().main
    x, buffers = net.input("x", (1, 4)), [net.file.buffer(array.tobytes()) for array in (noise(4, 4), bias)]
    for _ in range(2):
        weights = [net.tensor("", shape, buffer=buffer) for shape, buffer in zip([(4, 4), (4,)], buffers, strict=True)]
        x = net.op("FULLY_CONNECTED", [x, *weights], None, "FullyConnected")
    model = net.returns(x).load()
    assert (model.parameters, sum(tensor.nbytes for tensor in model.graph.weights)) == (parameters, 4 * parameters)
