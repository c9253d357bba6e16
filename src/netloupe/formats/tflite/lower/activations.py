"""Activations, on their own or fused into a layer."""

from __future__ import annotations

from collections.abc import Mapping

from netloupe.ops import Activation, Builder, Clip, Identity, Layer, LpNorm, Op, Slot
from netloupe.rules import Lowerings

lowers = Lowerings()

FUSED = "fused_activation_function"
CLAMPS: Mapping[str, Op] = {"RELU": Activation("relu"), "RELU_N1_TO_1": Clip(-1, 1), "RELU6": Clip(0, 6)}
_ACTIVATIONS: Mapping[str, Op] = {
    **CLAMPS,
    "RELU_0_TO_1": Clip(0, 1),
    "ELU": Activation("elu", 1.0),
    "HARD_SWISH": Activation("hard_swish", 1 / 6, 0.5),
    **dict.fromkeys(("LOGISTIC", "STABLEHLO_LOGISTIC"), Activation("sigmoid")),
    **dict.fromkeys(("TANH", "STABLEHLO_TANH"), Activation("tanh")),
}


def fused_activation(layer: Layer, graph: Builder, x: Slot) -> Slot:
    if not layer.raw(FUSED):
        return x
    clamp = layer.choice(FUSED, {**CLAMPS, "TANH": Identity(), "SIGN_BIT": Identity()}, Identity())
    if clamp == Identity():
        graph.inexact("the runtime's kernels differ on whether they apply such a fused activation")
    return graph.add(clamp, x)


@lowers("activation")
def activation(layer: Layer, graph: Builder) -> Slot:
    if layer.kind == "leaky_relu":
        return graph.add(Activation("leaky_relu", layer.real("alpha", 0.0)), layer.input())
    if layer.kind == "gelu":
        return graph.add(Activation("gelu_tanh" if layer.flag("approximate") else "gelu"), layer.input())
    return graph.add(_ACTIVATIONS.get(layer.op, Activation("relu")), layer.input())


@lowers("l2_normalize")
def l2_normalize(layer: Layer, graph: Builder) -> Slot:
    return graph.add(LpNorm((-1,), epsilon=1e-6, epsilon_use="least_norm"), layer.input())
