"""A picture's cards, edges and groups in Graphviz's language, for Graphviz to lay out."""

from __future__ import annotations

import html
import io
from collections.abc import Iterator

from netloupe.errors import printable
from netloupe.layout import NO_GROUP
from netloupe.render.export.job import Job
from netloupe.render.export.shades import Shades
from netloupe.render.font import shortened
from netloupe.render.scene import Scene
from netloupe.render.theme import Palette, palette

_FONT = 'fontname="Helvetica", fontsize=10'


def to_dot(job: Job) -> bytes:
    file = io.BytesIO()
    file.write(f"digraph {_quoted(job.model.name)} {{\n".encode())
    file.writelines(f"  {statement}\n".encode() for statement in _statements(job))
    file.write(b"}\n")
    return file.getvalue()


def _statements(job: Job) -> Iterator[str]:
    scene, colours = job.scene(), palette(job.theme or "light")
    shades = Shades(scene, colours, job.overlay)
    direction = "LR" if job.view.horizontal else "TB"
    yield f'graph [rankdir={direction}, bgcolor="{colours.background}", fontcolor="{colours.text}", {_FONT}];'
    yield f'node [shape=plain, fontcolor="{colours.text}", {_FONT}];'
    yield f'edge [color="{colours.edge}", fontcolor="{colours.label}", arrowsize=0.6, {_FONT}];'
    for index, card in enumerate(scene.cards.cards):
        rows = list(_rows(scene, index, shades))
        if job.overlay and index in shades.numbers:
            rows.append(f'<td colspan="2">{_markup(job.overlay.format(shades.numbers[index]))}</td>')
        table = f'<table cellborder="0" cellspacing="0" color="{colours.card_border}" bgcolor="{colours.card}">'
        table += "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
        tooltip = f", tooltip={_quoted(shortened(card.members[0].name, 200))}" if card.kind == "layer" else ""
        yield f"n{index} [label=<{table}>{tooltip}];"
    yield from _clusters(scene, colours)
    for source, target, value in zip(scene.cards.sources, scene.cards.targets, scene.cards.values, strict=True):
        label = scene.labels[scene.value_labels[value]].text
        yield f"n{source} -> n{target}{f' [label={_quoted(label)}]' if label else ''};"


def _rows(scene: Scene, card: int, shades: Shades) -> Iterator[str]:
    for band in scene.face(card).bands:
        if band.fill:
            fill, ink = shades.of(card, band.fill)
            yield f'<td colspan="2" bgcolor="{fill}"><font color="{ink}">{_markup(band.left) or " "}</font></td>'
        elif band.left or band.right:
            yield f'<td align="left">{_markup(band.left)}</td><td align="right">{_markup(band.right)}</td>'


def _clusters(scene: Scene, colours: Palette) -> Iterator[str]:
    """The frames as nested clusters. Each frame comes before the frames inside it."""
    members: dict[int, list[str]] = {}
    for card, frame in enumerate(scene.diagram.card_groups):
        members.setdefault(frame, []).append(f"n{card};")
    enclosing = [NO_GROUP]
    for frame, (title, (parent, _)) in enumerate(zip(scene.titles, scene.diagram.groups, strict=True)):
        while enclosing[-1] != parent:
            enclosing.pop()
            yield "}"
        enclosing.append(frame)
        yield f"subgraph cluster_{frame} {{"
        yield f'label={_quoted(title.text)}; labeljust=l; style=rounded; color="{colours.frame_border}";'
        yield " ".join(members.get(frame, ()))
    yield from "}" * (len(enclosing) - 1)


def _markup(text: str) -> str:
    """Escape text for a label, in which Graphviz interprets both entities and backslashes."""
    return html.escape(printable(text), quote=False).replace("\\", "\\\\")


def _quoted(text: str) -> str:
    return '"' + _markup(text).replace('"', '\\"') + '"'
