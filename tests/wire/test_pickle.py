import contextlib
import pickle
from collections import OrderedDict, deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netloupe import ModelError
from netloupe.storage import BytesSource
from netloupe.wire.pickle import Call, Key, Unpickler, read_pickle
from tests.storage.counting import Counting

TEXT = st.text(st.characters(exclude_categories=["Cs"]))
PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(TEXT, inner),
    max_leaves=12,
)


def read(data, allowed=()):
    return read_pickle(BytesSource("file", data), allowed)


@given(PLAIN, st.integers(0, 5))
def test_plain_values_come_back(value, protocol):
    assert read(pickle.dumps([value, value], protocol)) == [value, value]


def test_bytes_stay_in_the_file():
    source = Counting("file", pickle.dumps([b"x" * 100_000]))
    (payload,) = read_pickle(source, ())
    assert source.fetched < 2000
    assert payload.read() == b"x" * 100_000


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_call_is_only_recorded(protocol):
    data = pickle.dumps(OrderedDict(a=1), protocol)
    call = read(data, {"collections.OrderedDict"})
    assert (call.name, call.items) == ("collections.OrderedDict", {"a": 1})
    with pytest.raises(ModelError, match=r"collections\.OrderedDict, which is refused"):
        read(data)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\x80\x04\x8e" + b"\xff" * 8, "ends at byte 11"),
        (b"\x80\x04h\x05.", "damaged"),
        (b"\x80\x04\x82\x01.", "extension code>.1, which is refused"),
        (pickle.dumps({(1, 2): 3}), "no string"),
    ],
)
def test_refusals(data, words):
    with pytest.raises(ModelError, match=words):
        read(data)


@pytest.mark.parametrize("protocol", range(6))
def test_every_global_is_recorded_with_its_use(protocol):
    queue = deque([1, len])
    data = pickle.dumps(queue, protocol, fix_imports=False)
    unpickler = Unpickler(BytesSource("file", data + b"more"))
    call = unpickler.load()
    assert (type(call), call.appended[0], unpickler.position) == (Call, 1, len(data))
    assert unpickler.uses == {"collections.deque": {"named", "called"}, "builtins.len": {"named"}}


def test_keys_that_could_be_slow_to_hash_are_wrapped():
    colliding = [n * (2**61 - 1) for n in range(1, 4)]
    value = [dict.fromkeys(range(3000)), dict.fromkeys([(1, 2), *colliding]), {3, 4}]
    counting, others, members = Unpickler(BytesSource("file", pickle.dumps(value, 4))).load()
    assert (counting, members) == (value[0], [3, 4])
    assert [(type(key), key.value) for key in others] == [(Key, key) for key in value[1]]


@given(st.lists(st.sampled_from([bytes([code]) for code in b"(01NK)t]ae}suqhRb.\x00\x85\x86\x93\x94\x8c"])))
def test_any_opcodes_give_a_value_or_a_model_error(opcodes):
    with contextlib.suppress(ModelError):
        read(b"".join(opcodes))
