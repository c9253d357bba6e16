"""The tables that TFLite's benchmark_model writes with --enable_op_profiling, as a log or as CSV."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from netloupe.analysis.overlay.profiles.claims import Claims
from netloupe.analysis.overlay.profiles.profile import (
    CUT_SHORT,
    Kernel,
    Profile,
    as_time,
    choose_column,
    require_own_names,
)
from netloupe.analysis.overlay.profiles.sizes import drop_rates, use_stated_sizes
from netloupe.analysis.overlay.profiles.xnnpack import claim_operators
from netloupe.model import Graph, Model, Node

_COLUMNS = ("avg ms", "first")
# logcat's threadtime, time and brief formats, Android Studio's, and the tool's own "INFO: ".
_LOG_PREFIX = re.compile(
    r"^(?:[\d :.-]{0,60} [VDIWE] [\w.-]{1,60} *:|[\d :.-]{0,60}(?:\S{1,100} )?[VDIWE]/[\w.-]{1,60} *(?:\( *\d+\))?:"
    r"|[\d :.-]{20,60} tflite +\S{1,100} +[VDIWE] )? *(?:INFO: )?"
)
_NUMBER = r"-?(?:\d{1,20}(?:\.\d{1,20})?(?:e[-+]?\d+)?|nan|inf)"
_GAP = "[,; ]{1,4}"
# The type may hold commas, even in CSV, so a row is recognised by its two percentages.
# Older tables have a start time first.
_ROW = re.compile(
    rf"(?P<first>{_NUMBER}){_GAP}(?P<mean>{_NUMBER}){_GAP}{_NUMBER}%{_GAP}{_NUMBER}%{_GAP}{_NUMBER}{_GAP}"
    rf"(?P<calls>\d{{1,12}}){_GAP}(?=\S)"
)
_START = re.compile(rf"{_GAP}{_NUMBER}$")
_SUBGRAPH = re.compile(r"Subgraph \(index: (\d{1,9})|Primary graph")
_DECIMAL_COMMA = re.compile(r"(?<=;)( ?\d+),(?=\d+%?;)")
_LONGEST_NUMBERS = 400
"""Most characters in a row before its name."""
_BY_INDEX, _OF_DELEGATE = "[Builtin]", "[Delegate]"
"""LiteRT's own profiler writes these in place of names, and counts the calls of all runs."""
_RUNTIME_EVENT = re.compile(r"(?:AllocateTensors|ModifyGraphWithDelegate|Invoke|invoke|LiteRT::.*)(?:/\d+)?")
_INTERNAL = -1


class _Row(NamedTuple):
    op: str
    name: str
    number: int | None
    times: dict[str, float]
    calls: int


class _Log(NamedTuple):
    tables: dict[int, list[_Row]]
    """The rows by the index of their subgraph. `_INTERNAL` has the operators inside delegates."""
    runs: str
    is_cut: bool
    settings: dict[str, str]


def read_benchmark(text: str, graph: Graph, model: Model | None, column: str | None) -> Profile:
    column = choose_column(column and column.replace("_", " ").strip("[]"), _COLUMNS)
    log = _parse(text)
    graphs = model.graphs if model and graph in model.graphs else [graph]
    rows = log.tables.get(graphs.index(graph)) or ([] if graph.parent else log.tables.get(0))
    if not rows:
        raise ValueError("holds no table Run Order of this graph's regular runs")
    runs = log.runs
    if any(row.name in (_BY_INDEX, _OF_DELEGATE) for row in rows):
        count = min(row.calls for row in rows) or 1
        rows, runs = [row._replace(calls=row.calls // count) for row in rows], str(count)
    kernels = _match(rows, log.tables.get(_INTERNAL, []), graph, column)
    source = "TFLite's benchmark, " + ("first run" if column == "first" else f"mean of {runs or 'its'} runs")
    notes = [CUT_SHORT] if log.is_cut else []
    profile = Profile(source=source, kernels=kernels, notes=notes, columns=_COLUMNS, column=column)
    if graph.parent:
        drop_rates(profile, graph)
    else:
        use_stated_sizes(profile, graph, model, _input_sizes(log.settings))
    return profile


def _parse(text: str) -> _Log:
    """Parses a benchmark's log. If it holds several benchmarks, the last counts."""
    tables: dict[int, list[_Row]] = {}
    settings: dict[str, str] = {}
    runs, subgraph, is_regular = "", 0, True
    is_wanted = is_other_table = has_start = has_semicolons = False
    for number, whole in enumerate(text.split("\n"), 1):
        line = " ".join(_LOG_PREFIX.sub("", whole, count=1).replace('"', "").split()).rstrip(",;")
        line = _DECIMAL_COMMA.sub(r"\1.", line) if has_semicolons else line
        lowered = line[:200].lower()
        if is_wanted and (match := _ROW.search(line[:_LONGEST_NUMBERS])):
            tables[subgraph].append(_row(line, match, has_start, f"line {number}"))
        elif "profiling info for" in lowered:
            is_regular, is_wanted, subgraph = "initialization" not in lowered, False, 0
            tables, runs = ({}, "") if is_regular else (tables, runs)
        elif lowered.startswith("====="):
            is_wanted, is_other_table = False, "run order" not in lowered
        elif "node type" in lowered and "name" in lowered:
            has_start, has_semicolons = "start" in lowered, ";" in lowered
            if not is_wanted and is_regular and not is_other_table:
                is_wanted, tables[subgraph] = True, []
        elif lowered.startswith("delegate internal"):
            subgraph = _INTERNAL
        elif heading := _SUBGRAPH.match(line):
            subgraph = int(heading[1] or 0)
        elif is_regular and (count := re.search(r"timings \(microseconds\): count=(\d{1,12})", lowered)):
            runs = runs or f"{int(count[1]):,}"
        elif setting := re.fullmatch(r"(Input layers|Input shapes): \[(.*)\]", line):
            settings[setting[1]] = setting[2]
    # Other tables follow Run Order, unless only that one was copied.
    return _Log(tables, runs, is_wanted and "Profiling Info for" in text, settings)


def _row(line: str, match: re.Match[str], has_start: bool, place: str) -> _Row:
    op = line[: match.start()].rstrip(",; ")
    op = _START.sub("", op) if has_start else op
    name, _, index = line[match.end() :].rpartition(":")
    name, number = (name, int(index)) if index.isdecimal() and len(index) < 10 else (line[match.end() :], None)
    times = dict(zip(_COLUMNS, (as_time(match["mean"], place), as_time(match["first"], place)), strict=True))
    return _Row(op, name, number, times, max(1, int(match["calls"])))


def _input_sizes(settings: dict[str, str]) -> dict[str, tuple[int, ...]]:
    """The input shapes, which the log echoes from --input_layer=a,b and --input_layer_shape=1,3:1,4."""
    shapes = settings.get("Input shapes", "")
    if not re.fullmatch(r"\d{1,12}(?:[,:]\d{1,12}){0,500}", shapes):
        return {}
    sizes = [tuple(map(int, shape.split(","))) for shape in shapes.split(":")]
    return dict(zip(settings.get("Input layers", "").split(","), sizes, strict=False))


def _match(rows: Sequence[_Row], internal: Sequence[_Row], graph: Graph, column: str) -> list[Kernel]:
    def kernel_of(row: _Row) -> Kernel:
        is_named = row.name not in (_BY_INDEX, _OF_DELEGATE)
        label = f"{row.name if is_named else row.op}" + ("" if row.number is None else f":{row.number}")
        op = row.name if row.op == "DelegateOpInvoke" else row.op
        return Kernel(label, row.times[column] * row.calls, op.removeprefix("Delegate/"), number=row.number)

    kernels = list(map(kernel_of, rows))
    claims, outputs = Claims(graph, kernels), _Outputs(graph)
    partitions: dict[Kernel, list[Node]] = {}
    operators: dict[Kernel, int] = {}
    for row, kernel in zip(rows, kernels, strict=True):
        if row.name == _OF_DELEGATE or row.name.startswith("Delegate/"):
            operators[kernel], kernel.reason = row.calls, "untraced"
        elif _RUNTIME_EVENT.fullmatch(row.name):
            kernel.reason = "added"
        elif node := outputs.layer(row, claims):
            claims.claim(kernel, node)
        elif _is_delegate(row, graph) and (writers := outputs.writers(row.name)):
            partitions[kernel] = writers
        elif row.name == _BY_INDEX and any(node.subgraphs for node in graph.nodes):
            kernel.time, kernel.reason = 0, "added"  # a subgraph's layer, included in its caller's time
    if internal and partitions and all("xnnpack" in kernel.op.lower() for kernel in partitions):
        inner = {kernel_of(row): row.calls for row in internal}
        if claim_operators(Claims(graph, [*kernels, *inner]), inner):
            rest = max(0, sum(kernel.time for kernel in partitions) - sum(kernel.time for kernel in inner))
            kernels = [kernel for kernel in kernels if kernel not in partitions] + list(inner)
            kernels.append(Kernel("TfLiteXNNPackDelegate", rest, reason="added"))
            partitions = {}
    for kernel, writers in partitions.items():
        for node in claims.free_ancestors(writers):
            claims.claim(kernel, node)
    if operators and not claim_operators(claims, operators):
        for kernel in operators:
            kernel.reason = "unknown"
    require_own_names(kernels)
    return [kernel for kernel in kernels if kernel.time or kernel.reason != "added"]


def _is_delegate(row: _Row, graph: Graph) -> bool:
    """Whether a row is a delegate. Those are numbered after the file's operators, whose types are in capitals."""
    return "delegate" in row.op.lower() or ((row.number or 0) >= len(graph.nodes) and not row.op.isupper())


class _Outputs:
    """Finds layers by row names such as "[a, b]", which list an operator's outputs. CSV has tabs for the commas."""

    def __init__(self, graph: Graph) -> None:
        self._nodes = graph.nodes
        self._writers = {_plain(value.name): node for node in graph.nodes for value in node.outputs}
        self._named: dict[str, list[Node]] = {}
        for node in reversed(graph.nodes):
            self._named.setdefault(self._name(node), []).append(node)

    def _name(self, node: Node) -> str:
        return _plain(" ".join(value.name or "Unknown" for value in node.outputs))

    def layer(self, row: _Row, claims: Claims) -> Node | None:
        name, op = _plain(row.name.removeprefix("[").removesuffix("]")), row.op.partition("/")[0].upper()
        if row.number is not None and row.number < len(self._nodes):
            node = self._nodes[row.number]
            # In a subgraph's rows, the tool takes the names from the first subgraph's tensors.
            is_nameless = row.name == _BY_INDEX or node.graph is None or node.graph.parent is not None
            if node.op.upper() == op and node not in claims.owners and (is_nameless or self._name(node) == name):
                return node
        namesakes = self._named.get(name, [])
        while namesakes and namesakes[-1] in claims.owners:
            namesakes.pop()
        return namesakes[-1] if namesakes and op in (namesakes[-1].op.upper(), "CUSTOM") else None

    def writers(self, name: str) -> list[Node]:
        """The layers that write the outputs in a row's name. Empty unless all of those are values of the graph."""
        inner = name.removeprefix("[").removesuffix("]")
        names = [inner] if _plain(inner) in self._writers else inner.split(", ") if ", " in inner else inner.split()
        found = [self._writers[_plain(each)] for each in names if _plain(each) in self._writers]
        return found if len(found) == len(names) else []


def _plain(name: str) -> str:
    return " ".join(name.replace(",", " ").replace('"', "").split())
