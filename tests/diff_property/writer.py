"""What the writers of all formats have in common."""

from tests.diff_property.spelling import respelled


class Writer:
    """One network in one format. A subclass has a method for each kind of layer, which takes it and its inputs.

    Meanwhile `x` and `shape` are the shapes of the layer's first input and of its output.
    `files` then holds the bytes by file name, the main file first.
    """

    STORAGES = ("float32",)
    ODDS = {}
    """For the spellings that the format needs (1) or lacks (0)."""
    is_channels_last = False
    """Whether the model's inputs and outputs are."""

    def __init__(self, network, spelling):
        self.spelling, self.names = spelling, set()
        self.network = respelled(network, spelling, self)
        self.output_names = [f"out{index}" for index in range(len(network.outputs))]
        self.values = {name: self.input(f"in{i}", shape) for i, (name, shape) in enumerate(network.inputs.items())}
        shapes = self.network.shapes
        for layer in self.network.layers:
            self.layer, self.x, self.shape = layer, shapes[layer.inputs[0]], shapes[layer.name]
            made = getattr(self, layer.kind)(layer, *map(self.read, layer.inputs))
            self.values.update(zip(layer.outputs, made if layer.kind == "split" else [made], strict=True))
        self.files = self.finish([self.values[name] for name in network.outputs])

    def read(self, name):
        return self.values[name]

    def chooses(self, choice, odds=0.5):
        return self.spelling.chooses(choice, self.layer.name, odds)

    def new_name(self, operator):
        name = self.spelling.name(self.layer, operator, len(self.names))
        while name in self.names:
            name += "_"
        self.names.add(name)
        return name

    def ordered(self, x, constant):
        """The operands of a layer that has a constant one."""
        return [constant, x] if self.layer.constant_first else [x, constant]
