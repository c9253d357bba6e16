"""The lowerings of PyTorch's operators, in one file a family. Each reads its arguments by PyTorch's names."""
