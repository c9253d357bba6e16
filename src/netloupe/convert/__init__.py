"""Converting a model to ONNX, from the operations that its layers are lowered to."""
