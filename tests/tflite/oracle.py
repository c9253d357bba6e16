"""The LiteRT interpreter, as the judge of shapes and values."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def run(file, sizes=None, feeds=None):
    """The outputs of the main graph. Inputs are zeros unless they are fed. RuntimeError if it refuses the model."""
    return run_in_turn(file, sizes, [feeds or {}])[0]


def run_in_turn(file, sizes, rounds):
    """Like `run`, for each of these feeds in one interpreter, which keeps its variables."""
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=bytes(file), experimental_op_resolver_type=plain, num_threads=1)
    for port in interpreter.get_input_details():
        if port["name"] in (sizes or {}):
            interpreter.resize_tensor_input(port["index"], np.array(sizes[port["name"]], np.int32))
    interpreter.allocate_tensors()
    return [_invoke(interpreter, feeds) for feeds in rounds]


def _invoke(interpreter, feeds):
    for port in interpreter.get_input_details():
        zeros = np.zeros(port["shape"], port["dtype"])
        interpreter.set_tensor(port["index"], feeds.get(port["name"], zeros))
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
