"""Lazy, bounded readers of encodings such as protobuf and FlatBuffers. They know nothing of any model format."""
