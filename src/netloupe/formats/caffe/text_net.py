"""Reading a net from a prototxt, or as much of it as its syntax errors allow."""

from __future__ import annotations

from netloupe.catalog import Catalog
from netloupe.errors import LimitError
from netloupe.formats.caffe.net import Net, build_net
from netloupe.formats.caffe.text import decode_text_file, encoding_remarks
from netloupe.formats.caffe.unreadable import connect_unreadable
from netloupe.storage import Source, read_text
from netloupe.wire.protobuf_text import TextSyntaxError


def read_text_net(source: Source, catalog: Catalog) -> Net:
    try:
        fields, remarks, _ = decode_text_file(source, "Net")
    except TextSyntaxError as error:
        return _read_damaged(source, catalog, error)
    return build_net(fields, remarks, source.name, catalog)


def _read_damaged(source: Source, catalog: Catalog, error: TextSyntaxError) -> Net:
    from netloupe.formats.caffe.recovery import decode_damaged_net

    try:
        fields, remarks, damage = decode_damaged_net(read_text(source), source.name)
    except LimitError:
        raise error from None
    net = build_net(fields, [*encoding_remarks(source), *remarks], source.name, catalog)
    if not damage or all(layer.unreadable_lines for layer in net.layers):
        raise error
    net.damage = damage
    connect_unreadable(net)
    return net
