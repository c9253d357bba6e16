"""What ExecuTorch's layers compute: PyTorch's operators, and those that only ExecuTorch has."""

from __future__ import annotations

from msgspec.structs import replace

from netloupe.dialects.aten import semantics as aten
from netloupe.formats.executorch.lower import llama, program, xnnpack_elements, xnnpack_layers

_FAMILIES = (llama, program, xnnpack_elements, xnnpack_layers)
_OWN = {name: lowering for family in _FAMILIES for name, lowering in family.lowers.items()}

SEMANTICS = replace(
    aten.SEMANTICS,
    lowerings={**aten.SEMANTICS.lowerings, **_OWN},
    converts_weights_unsigned=True,
    fuses_quantizers=False,  # the program is already compiled, so each of its kernels runs as it is
)
