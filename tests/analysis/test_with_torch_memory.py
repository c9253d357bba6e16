"""PyTorch's exported programs spell integer layers as QDQ too."""

import pytest

import netloupe
from netloupe.analysis.memory import buffers, peak_memory

torch = pytest.importorskip("torch")
pytest.importorskip("torch.ao.quantization.fx._decomposed")

CODES = 0.1, 0, -128, 127, torch.int8


def real(codes):
    return torch.ops.quantized_decomposed.dequantize_per_tensor(codes, *CODES)


def rounded(x):
    return real(torch.ops.quantized_decomposed.quantize_per_tensor(x, *CODES))


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("kernel", torch.ones(16, 3, 1, 1, dtype=torch.int8))
        self.register_buffer("matrix", torch.ones(4, 1024, dtype=torch.int8))
        self.register_buffer("bias", torch.ones(4))

    def forward(self, x):
        y = rounded(torch.nn.functional.conv2d(rounded(x), real(self.kernel)).relu_())
        return rounded(torch.nn.functional.linear(rounded(y.flatten(1)), real(self.matrix), self.bias))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("is_decomposed", [False, True])
def test_only_the_input_and_the_output_are_float(tmp_path, is_decomposed):
    program = torch.export.export(Net(), (torch.ones(1, 3, 8, 8),))
    torch.export.save(program.run_decompositions() if is_decomposed else program, tmp_path / "net.pt2")
    graph = netloupe.load(tmp_path / "net.pt2").graph
    assert [each.value for each in buffers(graph) if each.dtype == "float32"] == [*graph.inputs, *graph.outputs]
    assert peak_memory(graph).nbytes == 2 * 16 * 8 * 8
