"""Readers of encodings such as protobuf and FlatBuffers: lazy, bounded and blind to any model format."""
