"""One scaled number derived from a numeric or date column."""

import math
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from mlpcli.encoders.features import MAX_COMPACT_VALUE
from mlpcli.nn import Array

type SignalFunction = Literal["value", "phase", "sin", "cos"]


class Signal(Struct, frozen=True, omit_defaults=True):
    """`(function(value) - center) * scale`. A periodic function reads the value's position within `period`."""

    center: float = 0.0
    scale: float = 1.0
    """0 for a column that was constant in training"""
    function: SignalFunction = "value"
    period: float = 0.0

    def compute(self, values: Any) -> Any:
        """Return the signal of a float or of a float64 array."""
        if self.function != "value":
            values = values / self.period % 1
            if self.function != "phase":
                values = (np.sin if self.function == "sin" else np.cos)(2 * math.pi * values)
        return (values - self.center) * self.scale

    @np.errstate(all="ignore")
    def transform(self, values: Array, out: Array | None = None) -> Array:
        """Return the signal of `values` [rows] as bounded float32, with NaN where they are missing."""
        out = np.empty(len(values), np.float32) if out is None else out
        out[:] = self.compute(values)
        return out.clip(-MAX_COMPACT_VALUE, MAX_COMPACT_VALUE, out=out)

    def to_onnx(self, graph: Any, values: str) -> str:
        """Add the nodes of `compute`, in float64."""
        if self.function != "value":
            cycles = graph.Div(values, np.array(self.period))
            values = graph.Sub(cycles, graph.Floor(cycles))
            if self.function != "phase":  # runtimes implement Sin for doubles more often than Cos
                shift = np.array(0.0 if self.function == "sin" else math.pi / 2)
                values = graph.Sin(graph.Add(graph.Mul(values, np.array(2 * math.pi)), shift))
        return graph.Mul(graph.Sub(values, np.array(self.center)), np.array(self.scale))
