"""One call of an ATen operator as a model: its shapes, types and costs, and its values after conversion to ONNX.

    call("conv2d", x, Weight(kernel), None, [2, 2]).check(expected)

A NumPy array is an input of the graph and anything else a constant, unless one of the classes here wraps it.
"""

from dataclasses import dataclass

import numpy as np

from netloupe import inference
from netloupe.dialects.aten.catalog import load_catalog
from netloupe.dialects.aten.semantics import SEMANTICS
from netloupe.dialects.aten.signatures import Computed
from netloupe.formats.pytorch.recording import Recorder
from netloupe.model import Model, Tensor
from netloupe.model.tensor_data import DecodedData
from tests.convert import running


@dataclass
class Weight:
    """A tensor that the file stores."""

    array: np.ndarray
    quantization: object = None


@dataclass
class Free:
    """An input with this stated shape, such as ("N", 3, None), or with none. The array is what it runs on."""

    array: np.ndarray
    shape: tuple | None


@dataclass
class Number:
    """A number whose value is known only when the model runs, as `x.item()` is."""

    value: bool | int | float


@dataclass
class Size:
    """A whole number that is the free size `name` of an input of its own, as `x.size(0)` is."""

    value: int
    name: str = "N"


class Program:
    """Several calls: pass each one's results to the next, and then `finish`."""

    def __init__(self):
        self.catalog = load_catalog("pytorch")
        self.recorder = Recorder(self.catalog, "main")
        self.arrays = []
        self._weight_count = 0

    def argument(self, given):
        """As the recorder takes it. Use it for an input that several calls read."""
        if isinstance(given, list | tuple):
            return [self.argument(item) for item in given]
        if isinstance(given, np.ndarray):
            given = Free(given, given.shape)
        match given:
            case Free(array, shape):
                self.arrays.append(array)
                return self.recorder.input(f"input{len(self.arrays)}", shape, array.dtype.name)
            case Weight(array, quantization):
                self._weight_count += 1
                name, data = f"weight{self._weight_count}", DecodedData(array.copy, array.nbytes, array.nbytes, "test")
                return self.recorder.weight(
                    Tensor(name, array.shape, array.dtype.name, data, quantization=quantization)
                )
            case Number(value):
                array = np.array(value, {bool: "bool", int: "int64", float: "float64"}[type(value)])
                return Computed(self.argument(array), type(value).__name__)
            case Size(value, name):
                return self.call("size", Free(np.zeros(value, "float32"), (name,)), 0)
        return given

    def call(self, op, *arguments, count=None, **keywords):
        """Its result, or a list if it has several. `count` is the length of a resulting list of tensors."""
        named = {name: self.argument(given) for name, given in keywords.items()}
        resolved = self.recorder.resolve(op, self.argument(arguments), named)
        assert resolved.results is not None, f"no signature of {op} fits"
        results = self.recorder.add(resolved, count=count)
        return results[0] if len(results) == 1 and count is None else results

    def finish(self, *outputs):
        graph = self.recorder.finish(outputs)
        model = Model("pytorch", graph, graphs=graph.with_bodies(), catalog=self.catalog, semantics=SEMANTICS)
        model.name = "test"
        inference.prepare(model)
        return Called(model, self.arrays)


@dataclass
class Called:
    model: Model
    arrays: list

    @property
    def shapes(self):
        return [value.shape for value in self.model.graph.outputs]

    @property
    def dtypes(self):
        return [value.dtype for value in self.model.graph.outputs]

    @property
    def macs(self):
        return self.model.macs

    @property
    def inexact(self):
        """Why the first layer that is inexact is so; empty if none is."""
        return next((layer.inexact for layer in self._table.layers if layer.inexact), "")

    @property
    def problems(self):
        """The messages of the findings of inference."""
        return [finding.message for finding in self._table.findings]

    @property
    def _table(self):
        return inference.engine_for(self.model).infer(self.model.graph)

    def values(self, **options):
        """The outputs that ONNX Runtime computes. `options` are those of `netloupe.export`."""
        converted = running.convert(self.model, **options)
        names = {value.name for value in converted.graph.input}
        inputs = zip(self.model.graph.inputs, self.arrays, strict=True)
        return running.run(converted, *(array for value, array in inputs if value.name in names))

    def check(self, *expected, rtol=1e-4, atol=1e-5):
        """Assert the types, the values and all sizes that are inferred as numbers. Returns itself."""
        expected = [np.asarray(each) for each in expected]
        assert (self.problems, self.inexact) == ([], "")
        assert self.dtypes == [each.dtype.name for each in expected]
        for shape, actual, wanted in zip(self.shapes, self.values(), expected, strict=True):
            assert len(shape) == wanted.ndim, (shape, wanted.shape)
            assert all(a == b for a, b in zip(shape, wanted.shape, strict=True) if isinstance(a, int)), shape
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(actual, wanted, rtol=rtol, atol=atol)
            else:
                np.testing.assert_array_equal(actual, wanted)
        return self


def call(op, *arguments, count=None, outputs=None, **keywords):
    """A model of one call. `count` is as in `Program.call`; with `outputs`, only so many of the results are read."""
    program = Program()
    results = program.call(op, *arguments, count=count, **keywords)
    return program.finish(*(results if isinstance(results, list) else [results])[:outputs])
