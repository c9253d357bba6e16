"""No output holds the password or the query of an address."""

import csv
import functools
import io
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import netloupe
from netloupe.example import write_example
from tests.export.outputs import recorded
from tests.viewer.test_command import ask, viewing

SECRET = "hunter2"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    folder = write_example(tmp_path_factory.mktemp("served")).parent
    (folder / "junk.txt").write_text("{ junk", encoding="ascii")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def address(host, monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    return lambda name: f"http://me:{SECRET}@{host}/{name}?token={SECRET}&x=1"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("info {model}", 0),
        ("info {model} --json --weights {weights}", 0),
        ("info {model} --csv", 0),
        ("info {model} {absent}", 2),
        ("info {model} {junk} --json", 2),
        ("info {ftp} --csv", 2),
        ("info {model} --csv --weights={absent}", 2),
        ("info {model} --catalog {junk}", 2),
        ("info {model} --input {weights}", 2),
        ("info {model} --graph={weights}", 2),
        ("layers {model} --csv", 0),
        ("layers {model} --top {model}", 2),
        ("layers {model} {model}", 2),
        ("weights {model} --json", 0),
        ("weights {model} {weights}", 2),
        ("weights {model} -o{absent}", 2),
        ("check {model} --json", 0),
        ("check {model} --target {absent}", 2),
        ("check {model} --target {junk}", 2),
        ("check {model} -- {model}", 2),
        ("diff {model} {model} --right-weights {weights} --json", 0),
        ("diff {model} {absent}", 2),
        ("diff {model} {model} -o {absent}", 2),
        ("export {model} -o {absent}", 2),
        ("export {model} -o net.svg --overlay {junk}", 2),
        ("ops {model}", 2),
        ("ops ncnn --catalog {junk}", 2),
        ("example {model}", 2),
        ("{model} --overlay {junk}", 2),
    ],
)
def test_no_command_prints_a_secret(run, address, line, status):
    names = {"model": "example.param", "weights": "example.bin", "absent": "absent.npz", "junk": "junk.txt"}
    addresses = {key: address(name) for key, name in names.items()} | {"ftp": address("a").replace("http", "ftp")}
    result = run(*line.format(**addresses).split())
    assert result.status == status
    assert result.out + result.err
    assert SECRET not in "".join((result.out + result.err).split())


def test_a_row_is_named_by_the_rest_of_the_address_however_long_its_signature(run, address, host):
    (row,) = csv.DictReader(io.StringIO(run("info", address("example.param") + "0" * 500, "--csv").out))
    assert (row["file"], row["format"]) == (f"http://{host}/example.param", "ncnn")


@pytest.mark.parametrize("name", ["net.svg", "net.dot", "net.json", "net.html", "diff.html"])
def test_no_written_file_holds_a_secret(run, address, tmp_path, name):
    model = address("example.param")
    assert run(*(["diff", model] if name == "diff.html" else ["export"]), model, "-o", name).status == 0
    content = (tmp_path / name).read_bytes()
    assert SECRET not in str(content) + str(recorded(content) if name.endswith(".html") else "")


def test_the_viewers_debug_log_holds_no_secret(address):
    with viewing(address("example.param"), "--no-browser", "--verbosity", "debug") as process:
        answer = ask(process.stdout.readline().strip(), "summary")
        process.terminate()
        log = process.communicate(timeout=30)[1]
    assert answer["format"] == "ncnn"
    assert log
    assert SECRET not in log + str(answer)


def test_the_export_function_names_no_secret(address, example):
    model = netloupe.load(example)
    for path, overlay in ((address("net.svg"), None), (address("a") + ".svg", None), ("net.svg", address("times.csv"))):
        with pytest.raises(netloupe.ModelError) as error:
            netloupe.export(model, path, overlay=overlay)
        assert SECRET not in str(error.value)
