"""What holds for every command that writes a file."""

import os
import shutil
import signal
import stat
import sys
from pathlib import Path

import pytest

import netloupe
from netloupe.example import write_example
from netloupe.storage.output import replacing
from tests.cli.processes import in_place_of, posix_only, run_process

WRITERS = {
    "out.svg": "export example.param --catalog ops.json --overlay times.json -o",
    "out.npz": "weights example.param --catalog ops.json -o",
    "out.html": "diff example.param other.param --right-weights other.data --catalog ops.json -o",
}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(write_example(tmp_path), "other.param")
    shutil.copy("example.bin", "other.data")
    Path("times.json").write_text('{"stem": 1}', encoding="ascii")
    Path("ops.json").write_text('[{"name": "Mine"}]', encoding="ascii")


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_an_overlay_is_never_replaced(run):
    before = files()
    result = run("export", "example.param", "--overlay", "times.json", "-o", "times.json")
    assert (result.status, "which is an input" in result.err) == (2, True)
    with pytest.raises(netloupe.ModelError, match="which is an input"):
        netloupe.export(netloupe.load("example.param"), "times.json", overlay=Path("times.json"))
    assert files() == before


@pytest.mark.parametrize("link", [os.link, pytest.param(os.symlink, marks=posix_only)])
@pytest.mark.parametrize(
    ("output", "name"),
    [
        *((output, name) for output in WRITERS for name in ("example.param", "example.bin", "ops.json")),
        ("out.svg", "times.json"),
        ("out.html", "other.param"),
        ("out.html", "other.data"),
    ],
)
def test_no_input_is_replaced_under_another_name(run, output, name, link):
    link(name, output)
    before = files()
    result = run(*WRITERS[output].split(), output)
    assert (result.status, f"would replace {name}" in result.err) == (2, True)
    assert files() == before


@pytest.mark.parametrize("output", WRITERS)
def test_a_missing_folder_is_named_before_the_model_is_opened(run, output, monkeypatch):
    monkeypatch.setattr("netloupe.cli.opening.load", lambda *_, **__: pytest.fail("the model was opened"))
    result = run(*WRITERS[output].split(), Path("nowhere", output))
    assert (result.status, "there is no folder" in result.err) == (2, True)


@posix_only
class TestPermissions:
    @pytest.mark.parametrize("output", WRITERS)
    @pytest.mark.parametrize("mode", [0o600, 0o664], ids=oct)
    def test_a_replaced_file_keeps_its_mode(self, run, output, mode):
        Path(output).touch()
        Path(output).chmod(mode)
        os.utime(output, (0, 0))
        assert run(*WRITERS[output].split(), output).status == 0
        status = Path(output).stat()
        assert (stat.S_IMODE(status.st_mode), status.st_size > 0, status.st_mtime > 0) == (mode, True, True)

    def test_the_partial_file_is_as_private(self):
        Path("private").touch(0o600)
        with replacing(Path("private")) as file:
            assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600

    def test_a_new_file_has_the_usual_mode(self, run):
        run("export", "example.param", "-o", "new.dot")
        assert Path("new.dot").stat().st_mode == Path("times.json").stat().st_mode

    def test_a_replaced_file_keeps_its_owner_and_group(self, run):
        if os.geteuid():
            pytest.skip("only root can give a file away")
        Path("out.dot").touch(0o640)
        os.chown("out.dot", 12, 34)
        run("export", "example.param", "-o", "out.dot")
        assert (Path("out.dot").stat().st_uid, Path("out.dot").stat().st_gid) == (12, 34)

    def test_a_pipe_is_not_replaced_by_a_file(self, run):
        os.mkfifo("out.dot")
        assert run("export", "example.param", "-o", "out.dot").status == 2
        assert Path("out.dot").is_fifo()


@posix_only
class TestNothingIsLeft:
    @pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
    @pytest.mark.parametrize("line", [*(f"{line} {output}" for output, line in WRITERS.items()), "example"])
    def test_after_a_signal(self, line, name):
        before = files()
        fault = f"signal.signal(signal.{name}, signal.SIG_DFL)\n"
        fault += in_place_of("pathlib.Path.replace", f"signal.raise_signal(signal.{name})")
        assert run_process(*line.split(), before=fault).returncode == -getattr(signal, name)
        assert files() == before

    def test_and_nohup_still_works(self):
        fault = "signal.signal(signal.SIGHUP, signal.SIG_IGN)\n"
        fault += in_place_of("netloupe.render.tensor_files.write_npz", "signal.raise_signal(signal.SIGHUP)")
        assert run_process("weights", "example.param", "-o", "out.npz", before=fault).returncode == 0

    def test_when_the_renderer_is_killed(self):
        before = files()
        fault = in_place_of("resvg_py.svg_to_bytes", "signal.raise_signal(signal.SIGKILL)")
        assert run_process("export", "example.param", "-o", "out.png", before=fault).returncode == -signal.SIGKILL
        assert files() == before

    @pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory that is enforced")
    def test_when_a_png_needs_too_much_memory(self):
        before = files()
        cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20, 400 * 2**20))"
        done = run_process("export", "example.param", "-o", "out.png", "--scale", 10, before=cap)
        assert (done.returncode, "takes more memory" in done.stderr) == (2, True)
        assert files() == before
