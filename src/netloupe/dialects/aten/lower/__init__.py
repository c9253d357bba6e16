"""The lowerings of PyTorch's operators, in one file for each family. They read arguments by PyTorch's names."""
