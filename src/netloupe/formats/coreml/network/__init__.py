"""Neural networks: the layers of `NeuralNetwork.proto`."""
