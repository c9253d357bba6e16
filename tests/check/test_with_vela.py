"""The Ethos-U55 profile leaves the same layers to the CPU as Arm's compiler does, in as many pieces."""

import multiprocessing
from collections import Counter

import pytest

import netloupe
from netloupe.analysis.check.targets import check_target

vela = pytest.importorskip("ethosu.vela.vela")
schema = pytest.importorskip("ai_edge_litert.schema_py_generated")

from tests.check.ethos_cases import CASES, NOT_COMPILED, WIRINGS  # noqa: E402
from tests.check.int8_layers import wired  # noqa: E402
from tests.conftest import SHARED  # noqa: E402

CORPUS = sorted([*SHARED.glob("corpus/tflite/*/*.bin"), *SHARED.glob("*/**/*.tflite")])
REFUSED = {
    "tflite-reshape-by-option",  # its reader refuses the RESHAPE
    "blockwise-int4",  # it crashes on int4 weights
}
NAMES = {number: name for name, number in vars(schema.BuiltinOperator).items() if type(number) is int}


def compiled(data, folder):
    """The operators that Vela leaves to the CPU, and the number of its own; `None` if it refuses the model.

    It has a process to itself, since it may crash.
    """
    (folder / "net.tflite").write_bytes(data)
    context = multiprocessing.get_context(
        "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
    )
    context.set_forkserver_preload([vela.__name__])
    arguments = [str(folder / "net.tflite"), "--accelerator-config", "ethos-u55-128", "--output-dir", str(folder)]
    process = context.Process(target=vela.main, args=(arguments,))
    process.start()
    process.join()
    if not (folder / "net_vela.tflite").exists():
        return None
    model = schema.ModelT.InitFromPackedBuf((folder / "net_vela.tflite").read_bytes())
    on_cpu = Counter()
    for graph in model.subgraphs:
        for operator in graph.operators or ():
            code = model.operatorCodes[operator.opcodeIndex]
            op = (
                code.customCode.decode()
                if code.customCode
                else NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
            )
            outputs = () if op == "ethos-u" or operator.outputs is None else operator.outputs
            on_cpu.update([(op, *(graph.tensors[index].name.decode() for index in outputs))])
    return on_cpu, on_cpu.pop(("ethos-u",), 0)


def placed(data):
    """The same by the profile, which must have checked every layer."""
    model, on_cpu, pieces = netloupe.load(data), Counter(), 0
    for graph in [graph for graph in model.graphs if graph.parent is None]:
        model.graph = graph
        placement = check_target(model, "ethos-u55").placement
        assert [verdict.reason for verdict in placement.layers.values() if verdict and verdict.place != "cpu"] == []
        on_cpu.update((node.op, *(value.name for value in node.outputs)) for node in placement.nodes("cpu"))
        pieces += placement.pieces.on_target
    return on_cpu, pieces


def assert_agrees(data, folder, is_refused=False):
    """Of a model that Vela can't compile, the profile must not say that it runs."""
    ours, theirs = placed(data), compiled(data, folder)
    assert (theirs is None) == is_refused
    assert ours[0] if is_refused else ours == theirs


@pytest.mark.parametrize("path", CORPUS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_corpus(path, tmp_path):
    assert_agrees(path.read_bytes(), tmp_path, path.parent.name in REFUSED)


@pytest.mark.parametrize("name", CASES)
def test_limits(name, tmp_path):
    assert_agrees(bytes(CASES[name][1]()), tmp_path, name in NOT_COMPILED)


@pytest.mark.parametrize("name", WIRINGS)
def test_pieces(name, tmp_path):
    assert_agrees(bytes(wired(*WIRINGS[name][0])), tmp_path)
