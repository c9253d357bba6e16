import pytest

import netloupe
from netloupe.formats.pnnx import FORMAT
from netloupe.formats.pnnx.lower import SEMANTICS
from netloupe.inference.common import COMMON_RULES
from tests.ncnn.builders import codes_of, open_files, param
from tests.pnnx.builders import KERNEL, NETWORK, archive, samples


def test_a_model_opens_from_either_file(tmp_path):
    for model in open_files(tmp_path, samples()["convolution"]), netloupe.load(tmp_path / "net.pnnx.bin"):
        conv = model.graph.nodes[1]
        assert (model.format, model.parameters, model.macs, codes_of(model)) == ("pnnx", 56, 54 * 3 * 4, [])
        assert (conv.get("stride"), conv.get("bias"), conv.get("padding_mode")) == ([2, 2], True, "zeros")
        assert [(tensor.role, tensor.axes) for tensor in conv.weights] == [("weight", "oihw"), ("bias", "")]
        assert (conv.weights[0].numpy() == KERNEL).all()
        assert [(value.shape, value.dtype) for value in model.graph.outputs] == [((1, 2), "float32")]


def test_another_input_size_replaces_stored_shapes():
    model = netloupe.load(NETWORK, inputs={"0": (4, 3, 10, 10)})
    assert (model.graph.outputs[0].shape, model.macs) == ((4, 2), 4 * 54 * 5 * 5)


def test_unconverted_operators_do_not_make_an_ncnn_file_pnnx():
    assert netloupe.load(param("Input in 0 1 a", "pnnx.Expression e 1 1 a b")).format == "ncnn"


@pytest.mark.parametrize(
    ("weights", "code"),
    [(archive({"conv.weight": KERNEL[:1]}), "weight-file-mismatch"), (b"PK\3\4cut", "weight-file-damaged")],
)
def test_a_wrong_archive_leaves_the_graph(weights, code):
    model = netloupe.load(NETWORK, weights=weights)
    assert [finding.code for finding in model.findings] == [code]
    assert not any(tensor.has_data for tensor in model.graph.weights)


def test_a_cut_file_is_refused_with_the_place():
    with pytest.raises(netloupe.ModelError, match=r"line 4: .* cut short"):
        netloupe.load(NETWORK[: NETWORK.index(b"3,3)f32")])


def test_every_rule_exists():
    assert {operator.rule for operator in FORMAT.catalog()} <= {"", *SEMANTICS.lowerings, *COMMON_RULES}


@pytest.mark.parametrize(
    ("op", "spelled", "inputs", "outputs", "macs"),
    [
        ("nn.Linear", "@weight=(5,8)f32", [(2, 7, 8)], [(2, 7, 5)], 2 * 7 * 8 * 5),
        ("F.linear", "", [(2, 8), (5, 8)], [(2, 5)], 2 * 8 * 5),
        ("nn.Conv1d", "padding=same @weight=(4,2,3)f32", [(1, 2, 9)], [(1, 4, 9)], 24 * 9),
        ("nn.ConvTranspose2d", "groups=2 stride=(2,2) @weight=(4,3,2,2)f32", [(1, 4, 5, 5)], [(1, 6, 10, 10)], 48 * 25),
        ("torch.bmm", "", [(2, 3, 4), (2, 4, 5)], [(2, 3, 5)], 120),
        ("torch.einsum", "equation=ik,kj->ij", [(3, 4), (4, 5)], [(3, 5)], 60),
        ("F.scaled_dot_product_attention", "", [(1, 2, 3, 8), (1, 2, 5, 8), (1, 2, 5, 4)], [(1, 2, 3, 4)], 30 * 12),
        ("nn.MultiheadAttention", "embed_dim=8", [(7, 2, 8), (7, 7)], [(7, 2, 8)], 2 * (4 * 7 * 64 + 2 * 49 * 8)),
        (
            "nn.GRU",
            "batch_first=True hidden_size=3 @weight_ih_l0=(9,5)f32 @weight_hh_l0=(9,3)f32 @bias_ih_l0=(9)f32",
            [(2, 7, 5)],
            [(2, 7, 3), (1, 2, 3)],
            2 * 7 * (45 + 27),
        ),
        ("nn.MaxPool1d", "ceil_mode=True kernel_size=(2) padding=(1) stride=(2)", [(1, 2, 5)], [(1, 2, 3)], 0),
        ("torch.tensor_split", "dim=1 indices=(2,-1)", [(1, 7)], [(1, 2), (1, 4), (1, 1)], 0),
        ("torch.tensor_split", "dim=1 sections=3", [(1, 7)], [(1, 3), (1, 2), (1, 2)], 0),
        ("torch.chunk", "chunks=2 dim=1", [(1, 5)], [(1, 3), (1, 2)], 0),
        ("Tensor.slice", "dim=1 start=1 end=2147483647 step=2", [(1, 6)], [(1, 3)], 0),
        ("F.pad", "pad=(1,2,0,3)", [(1, 4, 4)], [(1, 7, 7)], 0),
        ("F.interpolate", "scale_factor=(2.0,1.5) size=None", [(1, 3, 4, 5)], [(1, 3, 8, 7)], 0),
    ],
)
def test_shapes_and_macs_by_pytorchs_definitions(op, spelled, inputs, outputs, macs):
    lines = [f"pnnx.Input in{i} 0 1 {i} #{i}=({','.join(map(str, shape))})f32" for i, shape in enumerate(inputs)]
    blobs = " ".join(map(str, range(len(inputs) + len(outputs))))
    node = netloupe.load(param(*lines, f"{op} op {len(inputs)} {len(outputs)} {blobs} {spelled}")).graph.nodes[-1]
    assert ([value.shape for value in node.outputs], node.macs) == (outputs, macs)


def test_the_macs_are_those_of_the_converted_model(corpus):
    ours = netloupe.load(corpus / "ncnn/pnnx_ir_encoder/encoder.pnnx.param")
    converted = netloupe.load(corpus / "ncnn/pnnx_encoder/encoder.ncnn.param", inputs={"in0": (10,), "in1": (6, 12)})
    assert ours.macs == converted.macs > 0


def test_the_members_of_a_returned_tuple_are_the_outputs():
    lines = ["pnnx.Input in 0 1 0 #0=(2)f32", "F.relu a 1 1 0 1", "F.tanh b 1 1 0 2", "F.silu c 1 1 0 3"]
    lines += ["prim::TupleConstruct inner 2 1 3 1 4", "prim::TupleConstruct outer 2 1 2 4 5", "pnnx.Output out 1 0 5"]
    model = netloupe.load(param(*lines))
    assert ([value.name for value in model.graph.outputs], netloupe.check(model)) == (["2", "3", "1"], [])


@pytest.mark.parametrize(
    "formula",
    ["mystery(@0,@1)", "add(@0,@1", "add(@0,@1))", "add(@0,1+2j)", pytest.param("neg(" * 5000 + "@0", id="deep")],
)
def test_a_formula_that_is_not_understood_still_broadcasts(formula):
    inputs = "pnnx.Input a 0 1 0 #0=(2,1)f32", "pnnx.Input b 0 1 1 #1=(3)f32"
    model = netloupe.load(param(*inputs, f"pnnx.Expression e 2 1 0 1 2 expr={formula}"))
    assert (model.graph.outputs[0].shape, netloupe.check(model)) == ((2, 3), [])
