"""Run the cases in VeriSilicon's toolkit, and write what it computes to recorded.json.

    python -m tests.acuity.record

It needs an environment of its own, with acuitylite 6.57.1, torch, and netloupe installed with --no-deps beside
msgspec, pyyaml, cachetools and charset-normalizer. netloupe only tells the shapes of the weights.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from tests.acuity.cases import CASES, build, summary


def results(files, inputs):
    from acuitylib.vsi_nn import VSInn

    toolkit = VSInn()
    net = toolkit.create_net()
    loaders = {".json": toolkit.load_model, ".data": toolkit.load_model_data, ".quantize": toolkit.load_model_quantize}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            path = Path(folder) / name
            path.write_bytes(content)
            loaders[path.suffix](net, str(path))
    toolkit.set_device("CPU")
    toolkit.build_inference_session(net)
    _, outputs = toolkit.run_inference_session([inputs[x.lid] for x in net.get_input_layers(ign_variable=True)])
    by_key = dict(zip((layer.lid for layer in net.get_output_layers()), outputs, strict=True))
    return [summary(np.asarray(by_key[key])) for key in sorted(by_key)]


def main():
    lines = (f"{json.dumps(name)}: {json.dumps(results(*build(name, case)))}" for name, case in CASES.items())
    Path(__file__).with_name("recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
