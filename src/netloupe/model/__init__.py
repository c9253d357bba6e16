"""One typed graph for every format."""

from netloupe.model.facts import Fact, Unknown
from netloupe.model.finding import Code, Details, Finding, Severity
from netloupe.model.graph import Graph
from netloupe.model.model import Model
from netloupe.model.node import Node
from netloupe.model.quantization import Quantization
from netloupe.model.shape import Dim, Shape, format_shape
from netloupe.model.tensor import Tensor
from netloupe.model.tensor_data import DecodedData, RawData, TensorData
from netloupe.model.value import Value

__all__ = [
    "Code",
    "DecodedData",
    "Details",
    "Dim",
    "Fact",
    "Finding",
    "Graph",
    "Model",
    "Node",
    "Quantization",
    "RawData",
    "Severity",
    "Shape",
    "Tensor",
    "TensorData",
    "Unknown",
    "Value",
    "format_shape",
]
