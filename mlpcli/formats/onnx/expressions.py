"""The computation between two matrix products, as an expression graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.limits import check_limit
from mlpcli.formats.onnx.folding import PartialNetwork
from mlpcli.formats.onnx.recognition import Subgraph, match_activation, match_layer_normalization
from mlpcli.nn import Array
from mlpcli.nn.activations import ACTIVATIONS

_MAX_DEPTH = 100


@dataclass(eq=False)
class Expression:
    """The output of `network`, or a `function` of constants and of other expressions on the same `network`."""

    network: PartialNetwork
    operator: str = ""
    function: Callable[..., Array] | None = None
    arguments: Sequence[Expression | Array | None] = ()
    affine: tuple[Array | float, Array | None] | None = None
    """The scale and shift, if `function` is affine in one expression"""
    dominators: list[Expression] = field(init=False)
    """The expressions that every path from `network` to this one passes through, in order and ending with this one"""
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        parents = [argument for argument in self.arguments if isinstance(argument, Expression)]
        first, *others = [parent.dominators for parent in parents] or [[]]
        self.dominators = [*(node for node in first if all(node in other for other in others)), self]
        self.depth = 1 + max((parent.depth for parent in parents), default=0)
        check_limit(self.depth, _MAX_DEPTH, "operators between two layers")

    def fold(self) -> PartialNetwork:
        """Return `network` extended by this expression, or raise an error that names the operators that prevent it."""
        if self._folded is None:
            last_folded = next(node for node in reversed(self.dominators) if node._folded)
            operators = ", ".join(dict.fromkeys(node.operator for node in self._list_nodes_after(last_folded)))
            raise MlpError(
                f"the graph is not an MLP: what it computes with {operators} is none of the activations",
                expected=f"{', '.join(ACTIVATIONS)}, or layer normalization",
            )
        return self._folded

    @cached_property
    def _folded(self) -> PartialNetwork | None:
        if self.function is None:
            return self.network
        if self.affine:
            previous = self.dominators[-2]._folded
            return previous and previous.add_affine(*self.affine)
        subgraphs = [(node._folded, self._extract_subgraph(node)) for node in self.dominators[-2::-1] if node._folded]
        for allow_scaling in (False, True):
            for previous, subgraph in subgraphs:
                if match := match_activation(subgraph, allow_scaling):
                    activation, scale, shift = match
                    network = previous if activation.name == "linear" else previous.add_activation(activation)
                    return network.add_affine(scale, np.array(shift) if shift else None)
        for previous, subgraph in subgraphs:
            if norm_match := match_layer_normalization(subgraph, previous.width):
                epsilon, weight, bias = norm_match
                return previous.add_normalization({"layer": epsilon}).add_affine(weight, bias)
        return None

    def _extract_subgraph(self, start: Expression) -> Subgraph:
        nodes = self._list_nodes_after(start)

        def evaluate(z: Array) -> Array:
            values = {start: z}
            for node in nodes:
                assert node.function
                values[node] = node.function(*(values[a] if isinstance(a, Expression) else a for a in node.arguments))
            return values[self].astype(np.float64)

        constants = [argument for node in nodes for argument in node.arguments if isinstance(argument, np.ndarray)]
        return Subgraph(evaluate, constants, {node.operator for node in nodes})

    def _list_nodes_after(self, start: Expression) -> list[Expression]:
        """Return the expressions after the dominator `start` up to this one, in topological order."""
        nodes: dict[Expression, None] = {}

        def visit(node: Expression | Array | None) -> None:
            if isinstance(node, Expression) and node is not start and node not in nodes:
                for argument in node.arguments:
                    visit(argument)
                nodes[node] = None

        visit(self)
        return list(nodes)
