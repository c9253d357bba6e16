"""torchvision's operators for object detectors. A region is a row: its sample's index, left, top, right and bottom."""

from __future__ import annotations

from netloupe.model import Fact
from netloupe.ops import END, Builder, OnnxOp, Slice, Slot, Span, Unsqueeze
from netloupe.ops.compose import cast, select
from netloupe.ops.shapes import with_rank


def nms(graph: Builder, boxes: Slot, scores: Slot, iou_threshold: float) -> Slot:
    """Non-maximum suppression: the indices of the boxes that are kept, highest score first."""
    graph.explain("the number of boxes that it keeps depends on the data")
    boxes, scores = (cast(graph, x, "float32") for x in (boxes, scores))
    of_one_class = graph.add(Unsqueeze((0,)), boxes), graph.add(Unsqueeze((0, 1)), scores)
    bounds = graph.constant([END], "int64"), graph.constant([iou_threshold], "float32")
    kept = graph.add(OnnxOp("NonMaxSuppression", (Fact((None, 3), "int64"),), since=11), *of_one_class, *bounds)
    return select(graph, kept, 1, 2)


def roi_align(
    graph: Builder, x: Slot, regions: Slot, size: tuple[int, int], scale: float, sampling_ratio: int, aligned: bool
) -> Slot:
    result = Fact((with_rank(regions.shape, 2)[0], with_rank(x.shape, 4)[1], *size), x.dtype, "nchw")
    attributes = (
        ("coordinate_transformation_mode", "half_pixel" if aligned else "output_half_pixel"),
        ("output_height", size[0]),
        ("output_width", size[1]),
        ("sampling_ratio", max(sampling_ratio, 0)),
        ("spatial_scale", scale),
    )
    corners = graph.add(Slice((Span(1, 1, 5),)), regions)
    samples = cast(graph, select(graph, regions, 1, 0), "int64")
    return graph.add(OnnxOp("RoiAlign", (result,), attributes, since=16), x, corners, samples)
