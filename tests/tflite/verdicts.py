"""Whether LiteRT runs a model, with its own kernels and with XNNPACK. It may abort, so it runs in child processes."""

import os
import pickle
import signal
import subprocess
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

KERNEL_SETS = (OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO)
# A kernel may overwrite memory, so a child does not live long.
RUNS_PER_CHILD = 60


def refusals(models):
    """For each model's bytes and feeds, why it fails without and with XNNPACK: "" if it runs."""
    jobs = pickle.dumps([(data, feeds, kernels) for data, feeds in models for kernels in (0, 1)])
    alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, __file__], input=jobs, capture_output=True, check=True, env=alone)
    reasons = pickle.loads(done.stdout)
    return list(zip(reasons[::2], reasons[1::2], strict=True))


def refusal(data, feeds, kernels):
    try:
        interpreter = Interpreter(model_content=data, experimental_op_resolver_type=KERNEL_SETS[kernels], num_threads=1)
        interpreter.allocate_tensors()
        for index, array in feeds.items():
            interpreter.set_tensor(index, np.asarray(array))
        interpreter.invoke()
    except (RuntimeError, ValueError, MemoryError) as error:
        return " ".join(str(error).split()) or "fails"
    return ""


def run_in_child(jobs):
    """The answers up to the job that crashes."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            for job in jobs:
                signal.alarm(10)
                os.write(writing, refusal(*job).encode() + b"\n")
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as answers:
        lines = answers.read().splitlines()
    os.waitpid(child, 0)
    return lines


if __name__ == "__main__":
    waiting, answered = pickle.load(sys.stdin.buffer), []
    with os.fdopen(os.dup(1), "wb") as result:
        os.dup2(2, 1)
        while len(answered) < len(waiting):
            # A crash counts only in a fresh child, where no earlier model can be its cause.
            answered += run_in_child(waiting[len(answered) : len(answered) + RUNS_PER_CHILD]) or ["crashes"]
        pickle.dump(answered, result)
