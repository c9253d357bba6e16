"""What TorchScript files from elsewhere do: older forms, other element types, and mistakes in saving."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import onnxruntime
import pytest

import netloupe
from netloupe.analysis.cost import totals_of
from tests.convert.running import convert, run
from tests.pytorch.pickling import filled, tensor
from tests.pytorch.script_builders import example, scripted, traced


def codes(file):
    return [(finding.severity, finding.code) for finding in netloupe.load(file).findings]


@pytest.mark.parametrize(
    ("expression", "warns"),
    [
        ("torch.batch_norm(x, None, None, self.a, self.a, True, 0.1, 1e-05, True)", True),
        ("torch.batch_norm(x, self.a, None, None, None, True, 0.1, 1e-05, True)", False),  # as in NFNet
        ("torch.dropout(x, 0.5, True)", True),
        ("torch.dropout(x, 0., True)", False),
    ],
)
def test_training_mode_is_reported_only_where_eval_would_help(expression, warns):
    file = scripted(f"return {expression}", state={"a": filled(3)}, examples=[example(2, 3)])
    assert codes(file) == [("warning", "training-mode")] * warns


def test_a_module_saved_after_optimize_for_inference_is_an_error():
    body = """
        w = ops.prim.ConstantMKLDNNTensor()
        return torch.to_dense(ops.prim.mkldnn_convolution(torch.to_mkldnn(x), w, None, [1, 1], [0, 0], [1, 1], 1))
    """
    assert codes(scripted(body)) == [("error", "runtime-rejects")]


def test_a_transformer_keeps_its_mask_without_asking_whether_it_is_causal():
    detect = """
def _detect_is_causal_mask(mask: Optional[Tensor],
    is_causal: Optional[bool]=None) -> bool:
  return bool(torch.all(torch.eq(mask, torch.triu(mask, 1))))
"""
    body = """
        if __torch__.torch.nn.modules.transformer._detect_is_causal_mask(mask, None, ):
          m : Optional[Tensor] = None
        else:
          m = mask
        return torch.scaled_dot_product_attention(x, x, x, m)
    """
    members = {"code/__torch__/torch/nn/modules/transformer.py": detect.lstrip()}
    model = netloupe.load(scripted(body, "x: Tensor,\n    mask: Tensor", members=members))
    assert [(node.kind, len(node.inputs)) for node in model.graph.nodes] == [("attention", 4)]


def test_the_lengths_of_sequences_are_whole_numbers():
    body = """
        ordered, _0 = torch.sort(torch.to(n, 4), -1, True)
        data, _1 = torch._pack_padded_sequence(x, ordered, False)
        return data
    """
    model = netloupe.load(scripted(body, "x: Tensor,\n    n: Tensor"))
    assert [value.dtype for value in model.graph.inputs] == ["float32", "int64"]


@pytest.mark.parametrize(("axis", "channels", "batch"), [(0, 3, None), (1, 1, 3)])
def test_the_channels_of_a_single_image_are_no_batch(axis, channels, batch):
    body = f"return torch.conv2d(torch.unsqueeze(x, {axis}), self.w)"
    model = netloupe.load(scripted(body, state={"w": filled(2, channels, 1, 1)}, examples=[example(3, 4, 4)]))
    assert totals_of(model).batch == batch


def test_bfloat16_runs_with_each_result_rounded():
    body = """
        y = torch.to(x, 15)
        return torch.to(torch.add(torch.mul(y, y), y), 6)
    """
    x = np.random.default_rng(0).normal(size=(2, 8)).astype("float32")
    y = x.astype(ml_dtypes.bfloat16)
    values = netloupe.run(netloupe.load(scripted(body, examples=[example(2, 8)])), {"x": x})
    np.testing.assert_array_equal(values["output"], (y * y + y).astype("float32"))


def test_code_that_is_not_followed_is_not_called_a_custom_layer():
    body = """
        if bool(torch.sum(x)):
          m : Optional[Tensor] = None
        else:
          m = x
        return torch.scaled_dot_product_attention(x, x, x, m)
    """
    findings = netloupe.check(netloupe.load(scripted(body)))
    assert [finding.code for finding in findings if finding.severity != "info"] == ["not-followed"]


def test_an_unknown_form_of_an_operator_is_not_called_a_custom_layer():
    findings = netloupe.check(netloupe.load(scripted("return torch.relu(x, 1, 2)")))
    assert [finding.message for finding in findings if finding.code == "unknown-operator"] == [
        "relu is called with arguments that fit none of its known forms."
    ]


def test_a_branch_resizes_to_a_size_that_depends_on_the_data():
    body = """
        if bool(torch.gt(torch.sum(x), 0)):
          y = torch.upsample_bilinear2d(x, [1, int(torch.max(x))], False)
        else:
          y = x
        return y
    """
    converted = convert(netloupe.load(scripted(body, examples=[example(1, 1, 1, 2)])))
    assert run(converted, np.array([[[[0, 4]]]], "float32"))[0].tolist() == [[[[0, 1, 3, 4]]]]


@pytest.mark.parametrize("keeping", ["self.h = y", "_0 = torch.copy_(self.h, y)"])
def test_a_buffer_that_is_kept_between_runs_becomes_an_input_and_an_output(keeping):
    body = f"""
        if bool(torch.gt(torch.sum(x), 0)):
          y = torch.add(self.h, 1)
        else:
          y = torch.neg(self.h)
        {keeping}
        return torch.mul(x, y)
    """
    model = netloupe.load(scripted(body, state={"h": tensor([5], "int64")}, examples=[example(1)]))
    assert model.parameters == 1
    session, x = onnxruntime.InferenceSession(convert(model).SerializeToString()), np.array([2], "float32")
    first, state = session.run(["output", "h/next"], {"x": x})
    assert (first, session.run(["output"], {"x": x, "h": state})[0]) == (12, 14)


def test_a_state_that_starts_empty_is_said_to_be_that_of_the_first_run():
    body = """
        if torch.eq(torch.len(self.h), 0):
          y = x
        else:
          y = torch.add(x, self.h)
        self.h = y
        return y
    """
    assert codes(scripted(body, state={"h": tensor(np.zeros(0, "float32"))})) == [("warning", "not-followed")]


def test_the_types_of_inputs_follow_from_their_use():
    body = """
        rows = torch.embedding(self.w, torch.cat([torch.add(ids, 1), more], 1))
        return torch.masked_fill(torch.mul(rows, x), torch.bitwise_not(torch.unsqueeze(keep, -1)), 0)
    """
    parameters = ",\n    ".join(f"{name}: Tensor" for name in ("ids", "more", "keep", "x"))
    model = netloupe.load(scripted(body, parameters, state={"w": filled(4, 2)}))
    assert [value.dtype for value in model.graph.inputs] == ["int64", "int64", "bool", "float32"]


def test_the_numbers_of_a_traced_module_are_read_without_numpy(tmp_path):
    (tmp_path / "net.pt").write_bytes(traced())
    script = "import netloupe, sys; print(netloupe.load(sys.argv[1]).macs, 'numpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "net.pt"], capture_output=True, text=True)
    assert done.stdout.split() == [str(5 * 4 * 6 + 5 * 3 * 2), "False"], done.stderr
