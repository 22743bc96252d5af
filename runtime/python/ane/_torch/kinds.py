"""The groups of PyTorch operators that several steps treat alike, by `Node.kind`."""

CONVOLUTIONS = {"conv1d", "conv2d", "convolution"}
LOGARITHMS = {"log", "log2", "log10"}
VIEWS = {"_unsafe_view", "flatten", "reshape", "squeeze", "unflatten", "unsqueeze", "view"}
