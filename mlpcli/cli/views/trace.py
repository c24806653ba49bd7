"""What `forward --trace` shows: each layer's values before and after its normalization and its activation."""

from collections.abc import Sequence
from typing import Any, TextIO

from mlpcli.api.forward import ForwardResult
from mlpcli.cli.views.console import print_line
from mlpcli.cli.views.grid import format_output, print_grid
from mlpcli.common.formatting import format_count

_TRACED_ROWS = 20


def print_trace(result: ForwardResult, stream: TextIO) -> None:
    pipeline, row_count = result.pipeline, result.row_count
    members = pipeline.ensemble.members
    _, features = next(pipeline.iterate_features(result.first_rows[:_TRACED_ROWS]))

    def print_matrix(title: str, names: Sequence[str], values: Any) -> None:
        print_line(stream=stream)
        print_line((f"{title}, shape ({row_count}, {len(names)})", "cyan"), stream=stream)
        rows = [[str(number), *map(format_output, row)] for number, row in enumerate(values.tolist(), 1)]
        rest = [[f"... {format_count(row_count - len(rows), 'more row')}"]] if row_count > len(rows) else []
        print_grid(["row", *names], rows + rest, stream=stream)

    print_matrix("encoded input" if pipeline.training else "input", pipeline.encoder.feature_names, features)
    member = f" of member 1 of {len(members)}" if len(members) > 1 else ""
    for number, (layer, values) in enumerate(zip(pipeline.layers, members[0].trace(features), strict=True), 1):
        stages = [(f"before {layer.activation}", "z", values.z), (f"after {layer.activation}", "y", values.y)]
        if layer.norm:
            stages.insert(0, (f"before {layer.norm.name} norm", "u", layer.compute_product(values.x)))
        for stage, symbol, matrix in stages:
            print_matrix(
                f"layer {number}{member}, {stage}", [f"{symbol}_{index}" for index in range(layer.size)], matrix
            )
