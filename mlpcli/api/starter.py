"""The spec that `mlp init` prints when it is given no table."""

import textwrap

from mlpcli.nn.activations import ACTIVATIONS
from mlpcli.nn.initializers import NAMED_INITIALIZERS


def format_starter_spec(seed: int) -> str:
    """Return a commented spec of a small classifier, with `seed`."""
    return f"""\
# A network that assigns rows of 4 numbers to 3 classes. Saved as net.yaml, it runs with
#   mlp forward net.yaml --input 1,0.5,-1,2

inputs: 4        # a count of columns, or their names: [length, width, depth, mass]

# Each layer computes activation(x @ weights + bias). `norm: batch` or `norm: layer` precedes the activation.
{_format_comment(f"Activations: {', '.join(ACTIVATIONS)}")}
layers:
  - {{size: 8, activation: relu}}
  - {{size: 5, activation: relu}}
  - {{size: 3, activation: softmax}}   # probabilities: each row sums to 1

seed: {seed:<10} # the weights are random until `mlp train` fits them

# classes: [ash, elm, oak]
# init: he_normal
{_format_comment(f"Initializers: {', '.join(NAMED_INITIALIZERS)}, {{normal: 0.1}}, {{uniform: 0.1}}")}
"""


def _format_comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="#   ")
