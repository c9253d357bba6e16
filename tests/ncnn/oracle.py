"""The ncnn runtime, as a program: it checks little and may crash, so tests keep it in a child process.

It reads a JSON list of cases, and prints a line with the outputs of each, or null if the runtime refuses it.
"""

import json
import subprocess
import sys


def run_in_child(cases):
    """A case has a `param` text, `inputs` (shapes) or `values` (nested lists), and perhaps a `weights` path.

    The values are float32, unless it names another `dtype`.
    """
    results = []
    while len(results) < len(cases):
        given = json.dumps(cases[len(results) :])
        child = subprocess.run([sys.executable, __file__], input=given, capture_output=True, text=True, timeout=120)
        results += [json.loads(line) for line in child.stdout.splitlines()]
        assert "Traceback" not in child.stderr, child.stderr
        if len(results) < len(cases):
            results.append(None)
    return results


def run(case):
    import ncnn
    import numpy as np

    net = ncnn.Net()
    net.opt.use_packing_layout = net.opt.use_fp16_storage = net.opt.use_bf16_storage = False
    net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
    net.opt.num_threads = 1
    if net.load_param_mem(case["param"]) or net.load_model(case.get("weights") or ncnn.DataReaderFromEmpty()):
        return None
    arrays = [np.array(values, case.get("dtype", "float32")) for values in case.get("values", ())]
    arrays += [np.zeros(shape, np.float32) for shape in case.get("inputs", ())]
    extractor = net.create_extractor()
    extractor.set_light_mode(False)
    for index, array in enumerate(arrays):
        extractor.input(f"in{index}", ncnn.Mat(array).clone())
    outputs = []
    for top in net.layers()[-1].tops:
        status, blob = extractor.extract(top)
        if status or blob.empty():
            return None
        shape = [getattr(blob, axis) for axis in ("w", "hw", "chw", "cdhw")[blob.dims - 1]]
        outputs.append(np.array(blob).tolist() if "values" in case else shape)
    return outputs


if __name__ == "__main__":
    for case in json.load(sys.stdin):
        print(json.dumps(run(case)), flush=True)
