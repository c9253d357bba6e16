"""The viewer's memory while a large model is read again and again. It should level off.

python -m benchmarks.reloads [LAYERS [RELOADS]]
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import onnx
import psutil

PAGE_REQUESTS = ("scene", "structure", "summary", "findings")


def write_chain(path: Path, layers: int) -> None:
    helper = onnx.helper
    nodes = [helper.make_node("Relu", [f"v{n}"], [f"v{n + 1}"], f"layer{n}") for n in range(layers)]
    x, y = (helper.make_tensor_value_info(f"v{n}", onnx.TensorProto.FLOAT, ["batch", 8]) for n in (0, layers))
    onnx.save(helper.make_model(helper.make_graph(nodes, "chain", [x], [y])), path)


def ask(url: str, name: str, params: dict[str, object]) -> None:
    base, _, token = url.partition("?token=")
    request = Request(f"{base}api/{name}", json.dumps(params).encode(), {"X-Netloupe-Token": token})
    with build_opener(ProxyHandler({})).open(request) as response:
        if response.headers.get("X-Netloupe-Refused"):
            raise RuntimeError(response.read().decode())
        response.read()


def main(layers: int = 20_000, reloads: int = 25) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_chain(path := Path(folder, "chain.onnx"), layers)
        command = [sys.executable, "-m", "netloupe", str(path), "--no-browser", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url, sizes = server.stdout.readline().strip(), []
                for reload in range(reloads + 1):
                    if reload:
                        ask(url, "inputs", {"inputs": {"v0": [reload, 8]}})
                    for name in PAGE_REQUESTS:
                        ask(url, name, {"shapes": True})
                    sizes.append(psutil.Process(server.pid).memory_info().rss / 1e6)
            finally:
                server.terminate()
    for reload in range(0, reloads + 1, 5):
        print(f"after {reload:3} reloads: {sizes[reload]:5.0f} MB, {sizes[reload] / sizes[0]:.2f} times the first")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
