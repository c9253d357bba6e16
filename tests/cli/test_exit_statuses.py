import errno
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.caffe_text import conv, data, layer
from tests.cli.processes import in_place_of, posix_only, run_process

pytestmark = posix_only


@pytest.fixture(autouse=True)
def models(write, tmp_path, monkeypatch):
    start = [data(1, 3, 8, 8), conv("a", "data", 4, 1)]
    write(*start, name="sound")
    write(*start, layer("sum", "Eltwise", "a data"), name="broken")
    write(*start, *(layer(f"sum{n}", "Eltwise", "a data") for n in range(1000)), name="very-broken")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("closed", [["stdout"], ["stdout", "stderr"]], ids="+".join)
@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("check sound", 0),
        ("check broken", 1),
        ("check very-broken --json", 1),
        ("diff sound very-broken --all", 1),
        ("diff broken broken --json --allow-unchecked", 0),
        ("info absent --csv", 2),
        ("check --no-such-flag", 2),
        ("ops onnx Conv", 0),
        ("--help", 0),
    ],
)
def test_a_closed_pipe_does_not_change_the_status(line, status, closed):
    reader, writer = os.pipe()
    os.close(reader)
    done = run_process(*line.split(), **dict.fromkeys(closed, writer))
    os.close(writer)
    assert done.returncode == status
    assert "Error" not in (done.stderr or "") or "no-such-flag" in line


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
class TestFullDisk:
    @pytest.mark.parametrize("unbuffered", ["", "1"])
    @pytest.mark.parametrize("line", ["check sound", "check very-broken --json", "layers sound --csv", "--version"])
    def test_on_stdout_it_gives_one_line_and_two(self, line, unbuffered, monkeypatch):
        monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
        with Path("/dev/full").open("w") as full:
            done = run_process(*line.split(), stdout=full)
        message = f"netloupe: standard output can't be written: {os.strerror(errno.ENOSPC)}\n"
        assert (done.returncode, done.stderr) == (2, message)

    def test_on_stderr_it_does_not_change_the_status(self):
        with Path("/dev/full").open("w") as full:
            assert run_process("diff", "broken", "broken", "--allow-unchecked", stderr=full).returncode == 0
            assert run_process("check", "sound", stdout=full, stderr=full).returncode == 2


def test_ctrl_c_gives_130():
    fault = in_place_of("netloupe.cli.check.check", "signal.default_int_handler(signal.SIGINT, None)")
    done = run_process("check", "sound", before=fault)
    assert (done.returncode, done.stderr.strip()) == (130, "")


def test_ctrl_c_ends_the_workers_of_a_table_of_models_quietly(monkeypatch):
    asked, finished = threading.Semaphore(0), threading.Event()

    class Silent(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.release()
            finished.wait()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Silent) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        script = "import os, signal, netloupe.cli; os.cpu_count = lambda: 2\n"
        script += "signal.signal(signal.SIGINT, signal.default_int_handler); netloupe.cli.main()"
        command = [sys.executable, "-c", script, "info", *[f"http://127.0.0.1:{server.server_port}/net.onnx"] * 9]
        try:
            with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
                assert all(asked.acquire(timeout=120) for _ in range(2))
                os.killpg(process.pid, signal.SIGINT)
                assert (process.communicate()[1].strip(), process.returncode) == (b"", 130)
        finally:
            finished.set()
            server.shutdown()


@pytest.mark.parametrize("error", ["KeyError", "EOFError", "BrokenPipeError"])
def test_an_internal_error_is_no_verdict_and_shows_no_secret(error):
    fault = in_place_of("netloupe.cli.check.check", f"raise {error}(32, 'https://me:hunter2@host/a?key=hunter2')")
    done = run_process("check", "sound", before=fault)
    assert done.returncode == 2
    assert error in done.stderr
    assert "internal error" in done.stderr
    assert "hunter2" not in done.stderr


def test_a_layer_that_an_internal_error_has_left_unchecked_gives_no_verdict():
    done = run_process("check", "sound", "--json", before=in_place_of("netloupe.ops.Conv.infer", "raise KeyError(1)"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "'a' can't be checked" in done.stderr
