"""PyTorch's operators (ATen), as TorchScript, torch.export, ExecuTorch and pnnx hold them.

`operators/` describes them, `lower/` reads their arguments by name, and the files here say what they compute.
"""
