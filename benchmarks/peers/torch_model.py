"""Our model file in PyTorch, for networks of relu layers that end in softmax."""

from safetensors.torch import load_file
from torch import nn


def load_network(path):
    tensors, layers = load_file(path), []
    while (weight := tensors.get(f"{len(layers)}.weight")) is not None:
        layers += [nn.Linear(weight.shape[1], weight.shape[0]), nn.ReLU(inplace=True)]
    network = nn.Sequential(*layers[:-1], nn.Softmax(dim=1))
    network.load_state_dict(tensors)
    return network.eval().requires_grad_(False)
