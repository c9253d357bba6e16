"""MNN's own converter and runtime. Each call runs in a child process, since both crash on some models."""

import multiprocessing
import os

import numpy as np

_SECONDS = 120


class RefusedError(Exception):
    """MNN has crashed, or given no result."""


def _in_child(work, *arguments):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def serve():
        import faulthandler

        faulthandler.disable()
        if not os.environ.get("MNN_VERBOSE"):
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        sender.send(work(*arguments))

    child = context.Process(target=serve)
    child.start()
    sender.close()
    try:
        result = receiver.recv() if receiver.poll(_SECONDS) else None
    except EOFError:
        result = None
    child.kill()
    child.join()
    if result is None:
        raise RefusedError
    return result


def _convert(source, target, framework, options):
    import _tools  # not MNN.tools, which sends usage reports

    os.chdir(target.parent)  # it leaves scratch files
    files = ["--modelFile", str(source), "--MNNModel", str(target)]
    _tools.mnnconvert(["mnnconvert", "-f", framework, *files, "--bizCode", "test", *options])
    return target if target.exists() else None


def convert(source, target, *options, framework="ONNX"):
    return _in_child(_convert, source, target, framework, options)


def _quantize(source, target, settings):
    import _tools

    os.chdir(target.parent)
    _tools.mnnquant(["mnnquant", str(source), str(target), str(settings)])
    return target if target.exists() else None


def quantize(source, target, settings):
    return _in_child(_quantize, source, target, settings)


def _run(path, inputs, outputs):
    from MNN import expr, nn

    types = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8, "int8": expr.int8}
    given = []
    for array, layout in inputs.values():
        plain = expr.NHWC if layout == "NHWC" else expr.NCHW
        value = expr.const(np.ascontiguousarray(array), list(array.shape), plain, types[array.dtype.name])
        given.append(expr.convert(value, expr.NC4HW4) if layout == "NC4HW4" else value)
    settings = {"precision_mode": expr.PrecisionMode.High, "thread_num": 1, "shape_mutable": True}
    module = nn.load_module_from_file(str(path), list(inputs), list(outputs), **settings)
    results = []
    for value in module.forward(given):
        plain = expr.convert(value, expr.NCHW) if value.data_format == expr.NC4HW4 else value
        results.append(np.array(plain.read()).reshape(plain.shape) if 0 not in plain.shape else np.zeros(plain.shape))
    return results if len(results) == len(outputs) else None


def run(path, model, arrays, outputs=None):
    """The values of these names, or else the outputs, for inputs in their order. `model` tells their layouts."""
    pairs = zip(model.graph.inputs, arrays, strict=True)
    inputs = {value.name: (array, value.producer.label("dformat")) for value, array in pairs}
    return _in_child(_run, path, inputs, outputs or [value.name for value in model.graph.outputs])
