"""Explaining why a weight file does not end where the layers do. Darknet itself loads such a file silently."""

from __future__ import annotations

from bisect import bisect_right

from netloupe import budget
from netloupe.formats.darknet.lower.heads import anchor_count
from netloupe.formats.darknet.lower.norms import EPSILON
from netloupe.formats.darknet.weights import Header, Layout, Record
from netloupe.model import Details, Finding, Node, RawData, TensorData
from netloupe.model.text import plural
from netloupe.storage import Source

_SAMPLED_VARIANCES = 64


def explain(source: Source, header: Header, layout: Layout, model: str) -> tuple[int, Finding]:
    """Explain a wrong file size. Returns how many records can still be trusted, and the finding."""
    name, records, room = source.name, layout.records, source.size - header.size
    whole = bisect_right(records, room, key=lambda record: record.end)
    details: Details = {"value": source.size, "expected": header.size + layout.size, "unit": "bytes"}
    sizes = f"{name} has {source.size:,} bytes"
    sizes += "" if layout.unsized else f" where the layers need {header.size + layout.size:,}"
    question = f"Is it the weight file of {model}?"
    ends_at_layer = whole > 0 and records[whole - 1].end == room
    if not header.is_versioned and not ends_at_layer:
        message = f"{sizes}, and does not start with Darknet's header. {question}"
        return 0, Finding("error", "weight-file-mismatch", message, details=details)
    fitting, lost = _first_negative_variance(source, header, layout)
    if (other := _other_class_count(layout, room)) and (lost is None or lost > other[0]):
        first, stated, classes = other
        cause = f"{sizes}, which fits classes={classes}, but {model} has classes={stated}"
        remedy = "Use the cfg file that it was trained with."
        return first, Finding("error", "weight-file-mismatch", f"{cause}. {remedy}", records[first].node, details)
    if lost is not None:
        cause = f"{sizes}, and gives layer {records[lost].node.name} negative variances"
        place = (
            f"so it stops fitting there or from {records[fitting].node.name} on"
            if fitting < lost
            else "so it does not fit"
        )
        return fitting, Finding(
            "error", "weight-file-mismatch", f"{cause}, {place}. {question}", records[lost].node, details
        )
    if whole == len(records) and layout.unsized:
        message = f"its weights have no known size, so {name} can't be read from here on."
        return whole, Finding("warning", "weights-missing", message, layout.unsized)
    if whole == len(records):
        last = f"those of the last layer, {records[-1].node.name}, end" if records else "its header ends"
        cause = f"{name} has {room - layout.size:,} bytes left after {last} at byte {header.size + layout.size:,}"
        return whole, Finding("warning", "weight-file-long", f"{cause}. {question}", details=details)
    node = records[whole].node
    details = {"value": source.size, "minimum": header.size + records[whole].end, "unit": "bytes"}
    if ends_at_layer:
        cause = f"{name} is a backbone: its weights end with layer {records[whole - 1].node.name}"
        rest = f"Darknet leaves {plural(len(records) - whole, 'layer')} from {node.name} on with random weights"
        message = f"{cause}. {rest}, so it can start a training, but not make predictions."
        return whole, Finding("warning", "weight-file-short", message, node, details)
    cause = f"{name} ends at byte {source.size:,}, but layer {node.name} needs {records[whole].end - room:,} more"
    message = f"{cause}. Is it cut short, or not the weight file of {model}?"
    return whole, Finding("error", "weight-file-short", message, node, details)


def starts_negative(variances: TensorData, count: int) -> bool:
    """Whether the first variances include a negative one, as misplaced weights would. Tiny negatives are normal."""
    return any(value <= -EPSILON for value in variances.numbers(min(count, _SAMPLED_VARIANCES)))


def _first_negative_variance(source: Source, header: Header, layout: Layout) -> tuple[int, int | None]:
    """The last record with plausible variances, and the first with negative ones, which must be other weights."""
    fitting = 0
    for index, record in enumerate(layout.records):
        for tensor, offset in record.tensors:
            if tensor.role == "variance":
                start, count = header.size + offset, tensor.size or 0
                if start + 4 * count > source.size:
                    return fitting, None
                budget.spend(budget.TENSOR)
                if starts_negative(RawData(source.slice(start, 4 * count), "float32"), count):
                    return fitting, index
                fitting = index
    return fitting, None


def _other_class_count(layout: Layout, room: int) -> tuple[int, int, int] | None:
    """If another class count explains the size: the first record that changes, the cfg's count, and that count."""
    fed = [(index, record, head) for index, record in enumerate(layout.records) if (head := _head_after(record))]
    stated = {head.get("classes") for _, _, head in fed}
    per_class = sum(anchor_count(head) * _bytes_per_filter(record) for _, record, head in fed)
    if layout.unsized or len(stated) != 1 or per_class <= 0 or (room - layout.size) % per_class:
        return None
    classes = stated.pop()
    fitting = classes + (room - layout.size) // per_class
    return (fed[0][0], classes, fitting) if fitting > 0 else None


def _head_after(record: Record) -> Node | None:
    if record.node.kind != "convolution":
        return None
    readers = record.node.outputs[0].consumers
    return next((node for node in readers if node.op in ("yolo", "Gaussian_yolo", "region")), None)


def _bytes_per_filter(record: Record) -> int:
    return (record.end - record.start) // max(int(record.node.get("filters", 1)), 1)
