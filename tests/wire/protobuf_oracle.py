"""A message type that Google's protobuf knows, with a field of each kind, and random messages of it."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from hypothesis import strategies as st

_SCHEMA = """
name: "sample.proto"
message_type {
  name: "Sample"
  field { name: "small" number: 1 type: TYPE_INT32 label: LABEL_OPTIONAL }
  field { name: "text" number: 2 type: TYPE_STRING label: LABEL_OPTIONAL }
  field { name: "loose" number: 3 type: TYPE_INT64 label: LABEL_REPEATED }
  field { name: "tight" number: 4 type: TYPE_INT64 label: LABEL_REPEATED options { packed: true } }
  field { name: "floats" number: 5 type: TYPE_FLOAT label: LABEL_REPEATED options { packed: true } }
  field { name: "doubles" number: 300 type: TYPE_DOUBLE label: LABEL_REPEATED }
  field { name: "children" number: 536870911 type: TYPE_MESSAGE type_name: "Sample" label: LABEL_REPEATED }
}
"""
_pool = descriptor_pool.DescriptorPool()
_pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
Sample = message_factory.GetMessageClass(_pool.FindMessageTypeByName("Sample"))
CHILDREN = 2**29 - 1


def _samples(children):
    integers = st.lists(st.integers(-(2**63), 2**63 - 1), max_size=3)
    return st.builds(
        Sample,
        small=st.none() | st.integers(-(2**31), 2**31 - 1),
        text=st.none() | st.text(max_size=12),
        loose=integers,
        tight=integers,
        floats=st.lists(st.floats(width=32, allow_nan=False), max_size=3),
        doubles=st.lists(st.floats(allow_nan=False), max_size=3),
        children=children,
    )


samples = st.recursive(_samples(st.just([])), lambda inner: _samples(st.lists(inner, max_size=2)), max_leaves=4)
