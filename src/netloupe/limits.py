"""Every limit on the size and complexity of a model's files. docs/security.md lists them too."""

from __future__ import annotations

from typing import NamedTuple

from netloupe.errors import LimitError

MIB = 2**20
GIB = 2**30
DEFAULT_TIMEOUT = 300.0
"""Seconds that a runtime gets for loading a model, and again for each run."""


class Limit(NamedTuple):
    name: str
    most: int

    def __str__(self) -> str:
        return f"the limit of {self.most:,} {self.name}"

    def refusal(self, place: str) -> LimitError:
        """The error for exceeding this limit. `place` starts with the file's name."""
        return LimitError(f"{place}: beyond {self}")

    def check(self, count: int, place: str) -> None:
        if count > self.most:
            raise self.refusal(place)


NESTING = Limit("levels of nesting", 128)
GRAPH_NESTING = Limit("levels of subgraphs", 32)
LAYERS = Limit("layers", 250_000)
PORTS = Limit("inputs and outputs of all layers", 1_000_000)
GRAPHS = Limit("graphs", 100_000)
TENSORS = Limit("tensors", 500_000)
NAME_LENGTH = Limit("characters in a name", 65_536)
NAME_TEXT = Limit("characters in all names, counted at each use", 100_000_000)
FUNCTION_EXPANSION = Limit("layers, ports and attributes in the bodies of calls", 400_000)
REPEATED_INFERENCE = Limit("layers and ports of subgraphs that are inferred more than once", 1_000_000)
TABLE_EXPANSION = Limit("ports that BigDL's tables add beyond the size of the file", 200_000)
RANK = Limit("dimensions in a shape", 64)
SYMBOL_LENGTH = Limit("characters in a symbolic size", 2_000)
DIMENSION = Limit("elements along one dimension", 2**63 - 1)
ITEMS = Limit("items in a model's files", 10_000_000)  # budget.py counts them
TEXT_BYTES = Limit("bytes of text", 256 * MIB)
LAYER_BYTES = Limit("bytes that describe one ncnn or pnnx layer", 4 * MIB)
SCRIPT_BYTES = Limit("bytes in one file of TorchScript's code", 16 * MIB)
SCRIPT_STEPS = Limit("statements and calls in following a TorchScript method", 600_000)
SCRIPT_LENGTH = Limit("items in a list or text that TorchScript's code makes", 100_000)
ALIAS_ITEMS = Limit("items that a YAML file's aliases add to its length", 100_000)
ARRAY_HEADER_BYTES = Limit("bytes in an array's header", MIB)
DECODED_BYTES = Limit("bytes of a tensor that must be decoded whole", GIB)
SPARSE_RATIO = Limit("times expansion of a sparse tensor", 1_000)
VALUES_PER_BYTE = Limit("values in the weights for each byte of the files", 100)
SURPLUS_VALUES = Limit("values in the weights that need no bytes", 500_000_000)
ARCHIVE_ENTRIES = Limit("entries in an archive", 200_000)
ARCHIVE_CANDIDATES = Limit("entries of an archive that are tried as the model", 200)
ARCHIVE_NESTING = Limit("levels of archives", 2)
ARCHIVE_BYTES = Limit("bytes unpacked from an archive", 16 * GIB)
ARCHIVE_RATIO = Limit("times expansion of a packed file", 100)
ARCHIVE_SLACK = Limit("bytes that may unpack at any ratio", 256 * MIB)
UPLOAD_BYTES = Limit("bytes in an upload", 64 * GIB)
REQUEST_BYTES = Limit("bytes in any other request", 16 * MIB)
SEEDED_VALUES = Limit("values in the seeded inputs of one sample", 250_000_000)
CARDS = Limit("cards in a picture", 550_000)
LAYOUT_STEPS = Limit("steps in a layout", 4_000_000)  # layout/effort.py counts them
JSON_BYTES = Limit("bytes in a JSON file", 400 * MIB)
HTML_BYTES = Limit("bytes of data in an HTML file, before it is packed", GIB)
HTML_GRAPHS = Limit("graphs in an HTML file", 2_000)
HTML_VALUES = Limit("values of weights in an HTML file", 10_000_000)
SVG_PARTS = Limit("rows of cards and points of lines in an SVG", 2_500_000)
PRINT_PARTS = Limit("rows of cards and points of lines in a PNG or PDF", 500_000)
PNG_PIXELS = Limit("pixels in a PNG", 120_000_000)
PNG_SIDE = Limit("pixels along a PNG's side", 65_000)  # most programs can't display a longer picture


def check_sparsity(dense: int, stored: int, place: str) -> None:
    """Limit a sparse tensor's dense size, since a few bytes can declare a huge one. Up to 1 MiB always passes."""
    if dense > MIB:
        SPARSE_RATIO.check(dense // max(stored, 1), place)


def check_expansion(unpacked: int, packed: int, place: str) -> None:
    """Limit an archive's unpacked size and ratio. Small files may have any ratio, since zeros compress very well."""
    ARCHIVE_BYTES.check(unpacked, place)
    if unpacked > ARCHIVE_SLACK.most:
        ARCHIVE_RATIO.check(-(-unpacked // max(packed, 1)), place)
