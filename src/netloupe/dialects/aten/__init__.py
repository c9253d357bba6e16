"""What PyTorch's operators (ATen) mean, as functions that add operations to a builder. One file a family.

Functions and their arguments have PyTorch's names. A format only reads its own spelling of the arguments.
"""
