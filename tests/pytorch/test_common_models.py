"""Small models of torchvision and transformers, against what PyTorch itself computes and counts."""

import numpy as np
import pytest

import netloupe
from tests.convert.running import convert, run

torch = pytest.importorskip("torch")

TEXT = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 24}


def vision(make):
    return make(pytest.importorskip("torchvision").models), lambda batch, _: torch.randn(batch, 3, 32, 32)


def text(name, **settings):
    transformers = pytest.importorskip("transformers")
    model = getattr(transformers, f"{name}Model")(getattr(transformers, f"{name}Config")(**TEXT, **settings))
    return model, lambda batch, length: torch.randint(50, (batch, length))


MODELS = {
    "shufflenet": lambda: vision(lambda models: models.ShuffleNetV2([2, 1, 1], [8, 16, 16, 32, 32], num_classes=5)),
    "convnext": lambda: vision(lambda models: models.ConvNeXt([models.convnext.CNBlockConfig(8, None, 2)])),
    "vit": lambda: vision(lambda models: models.VisionTransformer(32, 8, 1, 2, 16, 24, num_classes=5)),
    "bert": lambda: text("Bert"),
    "llama": lambda: text("Llama", num_key_value_heads=2),
}


def randomised(name):
    torch.manual_seed(0)
    module, example = MODELS[name]()
    for key, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5) if key.endswith("running_var") else tensor.normal_(0, 0.3)
    return module.eval(), example


def assert_as_in_torch(model, module, x):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    # With gradients on and the plain kernel, attention takes no fused path that the counter would miss.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        results = module(x)
    expected = [each.detach().numpy() for each in torch.utils._pytree.tree_leaves(results) if torch.is_tensor(each)]
    assert [value.shape for value in model.graph.outputs] == [array.shape for array in expected]
    assert (model.macs, model.uncounted) == (counter.get_total_flops() // 2, [])
    assert [finding for finding in netloupe.check(model) if finding.severity != "info"] == []
    for got, array in zip(run(convert(model), x.numpy()), expected, strict=True):
        np.testing.assert_allclose(got, array, atol=1e-4 * np.abs(array).max())


@pytest.mark.parametrize("name", MODELS)
def test_a_module_with_an_example(name):
    module, example = randomised(name)
    model = netloupe.load(module, example_inputs=example(2, 6))
    assert model.version.startswith("torch.export")
    assert_as_in_torch(model, module, example(2, 6))


@pytest.mark.parametrize("name", ["shufflenet", "vit"])
def test_a_traced_module(name):
    module, example = randomised(name)
    assert_as_in_torch(netloupe.load(torch.jit.trace(module, example(1, 0), check_trace=False)), module, example(1, 0))


def test_core_aten_with_symbolic_sizes_at_another_size():
    module, example = randomised("bert")
    free = torch.export.Dim.AUTO
    program = torch.export.export(module, (example(2, 6),), dynamic_shapes=[{0: free, 1: free}]).run_decompositions()
    assert_as_in_torch(netloupe.load(program, inputs={"input_ids": (3, 9)}), module, example(3, 9))
