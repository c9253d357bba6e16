"""PyTorch's files: checkpoints, TorchScript and exported programs."""
