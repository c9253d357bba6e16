import codecs
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

import netloupe
from netloupe.storage import BytesSource, decode_text, peek_text
from netloupe.storage.text import wide_or_marked_encoding
from tests.ncnn.builders import param

TEXT = "name 卷积 é\nnext\n"
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_unicode_encoding_and_line_ending_gives_the_same_text(encoding, newline):
    data = TEXT.replace("\n", newline).encode(encoding)
    assert decode_text(data) == peek_text(BytesSource("a", data)) == TEXT
    assert wide_or_marked_encoding(data) == (None if encoding == "utf-8" else encoding)


@pytest.mark.parametrize("encoding", UNICODE[1:])
def test_wide_text_may_start_with_any_name_and_be_cut_short(encoding):
    assert decode_text("a卷积,1\n".encode(encoding)[:-1]).startswith("a卷积,1")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff")))
def test_utf_8_is_never_misread(text):
    assert decode_text(text.encode()) == text


@pytest.mark.parametrize("text", ["+AGE-", "+/v8-", "~{ab~}", "\x1b$Bab", "# coding: latin-1\né", "a=1\0\0\0\0", "Ã©"])
def test_utf_8_that_resembles_another_encoding_is_not_misread(text):
    assert decode_text(text.encode()) == text


@pytest.mark.parametrize("padding", [0, 100_000])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *[(name, "gbk") for name in ("层", "第一层", "模型", "全连接层1")],
        *[(name, "cp1252") for name in ("é", "café noir", "entrée", "Zeit (µs)", "3×3", "5 € – “net”")],
    ],
)
def test_one_name_in_a_legacy_encoding(name, encoding, padding):
    text = "conv,1\n" * padding + f"{name},2\n"
    assert decode_text(text.encode(encoding)) == text


@given(st.binary())
def test_any_bytes_keep_their_lines(data):
    lines = decode_text(b"first\n" + data + b"\nlast").split("\n")
    assert (lines[0], lines[-1]) == ("first", "last")


@pytest.mark.parametrize("comment", ["# 第一层".encode("gbk"), "# café noir".encode("latin-1")])
def test_a_mark_decides_against_a_comment_in_a_legacy_encoding(comment):
    assert decode_text(codecs.BOM_UTF8 + comment + b"\n" + TEXT.encode()).endswith(f"\n{TEXT}")


def test_a_model_of_mixed_lines_keeps_its_names_apart():
    net = param("Input à 0 1 à 0=8", "ReLU 卷积 1 1 à 卷积", "ReLU 池化 1 1 卷积 池化")
    first, second, third = netloupe.load(net + "# 第一层\n".encode("gbk") + b"# caf\xe9\n").graph.nodes
    assert len({first.name, second.name, third.name}) == 3
    assert (second.inputs[0], third.inputs[0]) == (first.outputs[0], second.outputs[0])


def test_a_start_that_ends_within_a_character_is_still_utf_8():
    assert peek_text(BytesSource("a", "é卷积".encode()), 6).startswith("é卷")


def test_weights_that_start_like_utf_32_are_not_called_text():
    with pytest.raises(netloupe.ModelError, match=r"its content, from byte 0 \(00 00 80 3f"):
        netloupe.load(struct.pack("<3f", 1.0, 0.3, 0.7))
