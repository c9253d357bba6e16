"""The child process: what it imports, and how it ends."""

import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import netloupe
from netloupe.running import RunError, Session, named_values, session
from tests.cli.processes import posix_only, run_process
from tests.running.models import dense_proto, endless_proto, node, onnx_model


@posix_only
def test_a_session_outlives_a_hang_and_a_crash():
    model = netloupe.load(endless_proto())
    x, size, _ = named_values(model.graph).values()
    with Session(model, timeout=1) as running:
        with pytest.raises(RunError, match=r"^model: ONNX Runtime did not run it within 1 s.*--timeout"):
            running.run({x: np.float32(-2)})
        for number, words in ((signal.SIGSEGV, "crashed with SIGSEGV"), (signal.SIGKILL, "memory ran out")):
            assert running.run({x: np.float32(-2)}, [size])[size] == 2
            running._child._process.send_signal(number)
            with pytest.raises(RunError, match=f"^model: ONNX Runtime .*{words}"):
                running.run({x: np.float32(-2)}, [size])


def test_ctrl_c_at_any_step_of_a_run_leaves_the_session_usable():
    def interrupt_at(step):
        steps = itertools.count()

        def profile(frame, event, argument):
            # Python handles a signal as a function begins, and after a call into C.
            if event in ("call", "c_return") and next(steps) == step:
                raise KeyboardInterrupt

        return profile

    model = netloupe.load(dense_proto())
    sample, (y,) = {model.graph.inputs[0]: np.ones((1, 3))}, model.graph.outputs
    with Session(model) as running:
        for step in itertools.count():
            assert running.run(sample)[y].tolist() == [[0, 6]]
            arrays = [np.ones((1, 3), np.float32)]
            try:
                sys.setprofile(interrupt_at(step))
                running._child.run(arrays)
                sys.setprofile(None)
                break
            except KeyboardInterrupt:
                running._loaded = None
    assert step > 10


def test_a_value_that_no_memory_can_hold_is_an_error():
    model = onnx_model([node("Expand", ["x", "n"], ["y"])], {"x": ("float32", [1])}, weights={"n": np.int64([2**58])})
    with pytest.raises(RunError, match="can't get the memory to run it"):
        netloupe.run(model)


def test_the_child_imports_nothing_from_the_current_folder_or_the_models(tmp_path, monkeypatch):
    for name in ("current", "model"):
        (tmp_path / name).mkdir()
        for module in ("numpy", "onnxruntime", "json"):
            (tmp_path / name / f"{module}.py").write_text("raise SystemExit(7)")
    (tmp_path / "model/net.onnx").write_bytes(dense_proto().SerializeToString())
    model = netloupe.load(tmp_path / "model/net.onnx")
    monkeypatch.chdir(tmp_path / "current")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "model"))
    monkeypatch.setattr(sys, "path", ["", str(tmp_path / "current"), str(tmp_path / "model"), *sys.path])
    assert netloupe.run(model, np.ones(3))["y"].tolist() == [[0, 6]]


def test_without_the_extra_the_error_has_the_line_to_install_it(monkeypatch):
    monkeypatch.setattr(session, "_is_installed", lambda _: False)
    with pytest.raises(RunError, match=r'needs ONNX Runtime.*pip install "netloupe\[run\]"'):
        netloupe.run(netloupe.load(dense_proto()))


def test_no_runtime_is_imported_in_our_own_process(tmp_path):
    (tmp_path / "net.onnx").write_bytes(dense_proto().SerializeToString())
    report = "import atexit, sys; atexit.register(lambda: print({'onnxruntime', 'ncnn'} & set(sys.modules)))"
    result = run_process("run", tmp_path / "net.onnx", before=report)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "set()")


def wait_for(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.02)
    pytest.fail("it never happened")


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.skipif(sys.platform != "linux", reason="reads the state of a process in /proc")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", -15), ("SIGKILL", -9)])
def test_the_child_ends_with_its_parent(tmp_path, name, status):
    (tmp_path / "net.onnx").write_bytes(endless_proto().SerializeToString())
    script = """
import signal
from netloupe.running.process import ChildProcess
run = ChildProcess.run
ChildProcess.run = lambda self, arrays: print(self._process.pid, flush=True) or run(self, arrays)
signal.signal(signal.SIGINT, signal.default_int_handler)
from netloupe.cli import main
main()
"""
    command, environment = [sys.executable, "-c", script, "run", "net.onnx"], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as parent:
        try:
            child = int(parent.stdout.readline())
            parent.send_signal(getattr(signal, name))
            assert parent.wait(60) == status
        finally:
            parent.kill()
    assert wait_for(lambda: has_ended(child))
    assert name == "SIGKILL" or [path.name for path in tmp_path.iterdir()] == ["net.onnx"]
