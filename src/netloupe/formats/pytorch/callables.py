"""Judging what a pickle would import and call if Python loaded it.

Only the names listed here are harmless. Any other name from Python's standard library, PyTorch or NumPy is unsafe even
if the pickle only refers to it: it is installed on every machine, and a pickle has many ways to call a function that it
holds. A name from any other package is the author's own code. Its classes are normal in a checkpoint, but calls of its
functions are not.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping

from netloupe.formats.pytorch import numpy_values
from netloupe.formats.pytorch.rebuilding import REBUILDERS
from netloupe.formats.pytorch.tensors import DTYPES, STORAGE_DTYPES
from netloupe.model import Finding
from netloupe.model.text import list_some
from netloupe.wire.pickle import Use

Uses = Mapping[str, set[Use]]

_MAX_NAMES = 20
_MAX_NAME_LENGTH = 200


def _names(by_module: Mapping[str, str]) -> set[str]:
    return {f"{module}.{name}" for module, names in by_module.items() for name in names.split()}


PASSING_ON = frozenset(
    {
        "builtins.getattr",
        "builtins.type",
        "copyreg._reconstructor",
        "copyreg.__newobj__",
        "torch._tensor._rebuild_from_type",
        "torch._tensor._rebuild_from_type_v2",
        "torch.storage._load_from_bytes",
    }
)
"""Functions whose effect depends on their arguments.

The unpickler follows them, and records only calls that it can't.
"""

_HARMLESS = frozenset(REBUILDERS).union(
    numpy_values.ARRAYS,
    numpy_values.BUFFERS,
    _names(
        {
            "_codecs": "encode",
            "argparse": "Namespace",
            "builtins": "bool bytearray bytes complex dict float int list long object range slice str tuple "
            "unicode xrange",
            "collections": "defaultdict deque",
            "datetime": "date datetime time timedelta timezone",
            "decimal": "Decimal",
            "fractions": "Fraction",
            "functools": "partial",
            "logging": "getLogger",
            "pathlib": "Path PosixPath PurePosixPath PureWindowsPath WindowsPath",
            "pathlib._local": "Path PosixPath PurePosixPath PureWindowsPath WindowsPath",
            "random": "Random",
            "re": "_compile",
            "types": "SimpleNamespace",
            "uuid": "UUID",
            "numpy": "dtype",
            "numpy.random": "__RandomState_ctor",
            "numpy.random._pickle": "__bit_generator_ctor __generator_ctor __randomstate_ctor",
            "numpy.random.bit_generator": "__pyx_unpickle_SeedSequence",
            "torch": "Generator ScriptObject device",
            "torch._C": "Generator ScriptObject",
            "torch.nn.backends.thnn": "_get_thnn_function_backend",
            "torch.nn.parameter": "UninitializedBuffer UninitializedParameter",
            "torch.serialization": "_get_layout",
            "torch.torch_version": "TorchVersion",
        }
    ),
)
_HARMLESS_TO_NAME = PASSING_ON.union(
    (f"torch.{name}" for name in DTYPES),
    (f"{module}.{kind}Storage" for module in ("torch", "torch.cuda", "torch.storage") for kind in STORAGE_DTYPES),
    _names(
        {
            "_operator": "add eq ge gt le lt mul ne sub truediv",
            "builtins": "Ellipsis NotImplemented abs max min sum",
            "math": "ceil cos exp floor log sin sqrt",
            "numpy": "bool bool_ float16 float32 float64 greater int8 int16 int32 int64 less mean ndarray uint8",
            "numpy.random._mt19937": "MT19937",
            "numpy.random._pcg64": "PCG64",
            "numpy.random.bit_generator": "SeedSequence",
            "torch.storage": "_UntypedStorage",
            "torch": "Tensor channels_last contiguous_format per_channel_affine per_channel_affine_float_qparams "
            "per_channel_symmetric per_tensor_affine per_tensor_symmetric preserve_format sparse_coo strided",
            "torch._C": "_VariableFunctionsClass",
            "typing": "Any",
        }
    ),
)
# Layers, their functions and training utilities. Their objects are restored from their state, without a call.
_TORCH_LIBRARY = re.compile(
    r"torch\.(nn|ao|optim|quantization|distributions|amp|cuda\.amp|_C\._nn|(_C\.)?_VariableFunctionsClass)\."
    r"|torch\.distributed\.(_?tensor|device_mesh|_mesh_layout|_shard\.(sharded_tensor|metadata|sharding_spec))\."
    r"|torch\.utils\.data\.(dataset|sampler|dataloader)\."
    r"|torchvision\.(models|ops|transforms)\."
)
_ALWAYS_INSTALLED = sys.stdlib_module_names.union(
    ("numpy", "pip", "pkg_resources", "setuptools", "torch", "<extension code>"),
    # Picklers that store code, and modules that only some versions of Python have.
    ("cloudpickle", "dill", "joblib", "cPickle", "commands", "distutils", "imp", "pipes", "popen2", "urllib2"),
)


def is_class_name(name: str) -> bool:
    return name.rpartition(".")[2].lstrip("_")[:1].isupper()


def is_authors(name: str) -> bool:
    """Whether a name is from the author's own code.

    That includes `test.py` and `code/`, which are common in projects: Python's own modules with those names hold no
    such classes.
    """
    module = name.rpartition(".")[0]
    is_shadowed = module == "test" or (module.startswith("code.") and not is_class_name(module))
    return is_shadowed or (name.partition(".")[0] not in _ALWAYS_INSTALLED and "<computed name>" not in name)


def is_torch_library(name: str) -> bool:
    return _TORCH_LIBRARY.match(name) is not None


def _is_unsafe(name: str, uses: set[Use]) -> bool:
    if "changed" in uses or "reached" in uses:
        return True
    if name in _HARMLESS:
        return False
    if "called" in uses:
        return True
    if name in _HARMLESS_TO_NAME:
        return "made" in uses and name != "torch.Tensor"
    return not (is_authors(name) or is_torch_library(name))


def unsafe_names(uses: Uses) -> list[str]:
    return [name[:_MAX_NAME_LENGTH] for name, how in uses.items() if _is_unsafe(name, how)]


def call_findings(
    uses: Uses, file: str, framework: str = "PyTorch", loader: str = "torch.load with weights_only=False"
) -> list[Finding]:
    findings = []
    if unsafe := unsafe_names(uses):
        message = (
            f"{file}: its pickle asks for code that is not known to be harmless: {list_some(unsafe, _MAX_NAMES)}. "
            f"Nothing was run here, but {loader} would run it."
        )
        findings.append(Finding("error", "unsafe-call", message, details=_details(unsafe)))
    if foreign := [
        name[:_MAX_NAME_LENGTH]
        for name, how in uses.items()
        if not (name in _HARMLESS or name in _HARMLESS_TO_NAME or is_torch_library(name) or _is_unsafe(name, how))
    ]:
        message = (
            f"{file}: loading it in {framework} imports and runs code that is not in the file: "
            f"{list_some(foreign, _MAX_NAMES)}. None of that is needed to show it here."
        )
        findings.append(Finding("warning", "needs-code", message, details=_details(foreign)))
    return findings


def _details(names: list[str]) -> dict[str, list[str] | int]:
    return {"names": names[:_MAX_NAMES], "count": len(names)}
