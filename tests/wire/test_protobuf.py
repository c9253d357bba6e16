import contextlib

import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from netloupe.errors import LimitError, ModelError
from netloupe.storage import BytesSource
from netloupe.wire.floats import shortest_float32
from netloupe.wire.protobuf import Message
from tests.wire.encoding import field, packed, varint
from tests.wire.protobuf_oracle import CHILDREN, Sample, samples


def rebuilt(message):
    return Sample(
        small=message.integer(1) if 1 in message else None,
        text=message.string(2) if 2 in message else None,
        loose=message.integers(3),
        tight=message.integers(4),
        floats=message.floats(5),
        doubles=message.doubles(300),
        children=[rebuilt(child) for child in message.messages(CHILDREN)],
    )


def read(data):
    return rebuilt(Message(BytesSource("a.pb", data)))


@settings(max_examples=60)
@given(samples, samples)
def test_reads_what_google_writes_also_when_two_messages_are_joined(first, second):
    data = first.SerializeToString() + second.SerializeToString()
    assert read(data) == Sample.FromString(data)


@settings(max_examples=25)
@given(samples)
def test_refuses_just_the_cuts_that_google_refuses(sample):
    data = sample.SerializeToString()
    for length in range(len(data)):
        try:
            expected = Sample.FromString(data[:length])
        except DecodeError:
            with pytest.raises(ModelError, match=r"a\.pb: .*byte"):
                read(data[:length])
        else:
            assert read(data[:length]) == expected


def test_repeated_numbers_may_be_packed_or_not():
    data = packed(3, [1, -2]) + field(3, 3) + field(4, 5) + field(5, 0.5) + packed(5, [1.5], "f")
    assert read(data) == Sample.FromString(data)


@pytest.mark.parametrize("padding", range(2**16 - 24, 2**16 + 2))
def test_fields_that_straddle_the_window(padding):
    data = Sample(text="x" * padding, loose=[-1, 2**40], children=[Sample(small=-5, text="y")]).SerializeToString()
    assert read(data) == Sample.FromString(data)


@given(st.binary(max_size=40))
def test_any_bytes_give_values_or_a_model_error(data):
    with contextlib.suppress(ModelError):
        message = Message(BytesSource("a.pb", data))
        assert all(end <= len(data) for number in message.fields for _, end in message.ranges(number))


def test_a_declared_length_is_checked_against_the_file():
    with pytest.raises(ModelError, match="ends at byte 7"):
        read(b"\x12" + varint(2**40))


def test_nesting_is_limited():
    data = b""
    for _ in range(200):
        data = field(CHILDREN, data)
    with pytest.raises(LimitError, match="nesting"):
        read(data)


@pytest.mark.parametrize("typed", [0.1, 1e-5, 0.999, 16777216.0, -3.1415927, float("inf")])
def test_a_float32_is_shown_as_typed(typed):
    assert shortest_float32(Sample(floats=[typed]).floats[0]) == typed
