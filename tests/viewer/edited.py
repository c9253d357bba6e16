"""A model to compare with that of `residual_layers`."""

from tests.viewer.nets import residual_layers


def edited_layers(blocks):
    """Block 1 has a dilation, a TanH follows block 4, and block 9 has lost its ReLU."""
    layers = {layer[1]: [layer] for layer in residual_layers(blocks)}
    layers["block1/conv"] = [("Convolution", "block1/conv", "a1", "c1", "0=4 1=3 2=2 4=2 5=1 6=144")]
    layers["block4/sum"] = [("BinaryOp", "block4/sum", "r4 b4", "t", "0=0"), ("TanH", "extra", "t", "x5", "")]
    layers["block9/relu"] = []
    layers["block9/sum"] = [("BinaryOp", "block9/sum", "c9 b9", "x10", "0=0")]
    return [layer for each in layers.values() for layer in each]
