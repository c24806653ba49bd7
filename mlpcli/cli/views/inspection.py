"""What `inspect` shows."""

import sys
from collections.abc import Sequence

from mlpcli.api.inspect import ModelSummary
from mlpcli.cli.views.console import print_line
from mlpcli.cli.views.grid import format_output, print_fields, print_grid
from mlpcli.cli.views.scores import print_columns, print_scores
from mlpcli.common.formatting import format_count, format_names

_MAX_TERMINAL_WEIGHT_ROWS = 40


def print_summary(summary: ModelSummary) -> None:
    if summary.columns:
        print_columns(summary.columns)
        print_line()
    _print_layers(summary)
    print_line()
    print_fields(_list_totals(summary))
    if summary.validation:
        print_line()
        print_scores(summary.validation, "validation")
    if summary.row_count:
        print_line()
        _print_activation_statistics(summary)
    if summary.feature_names is not None:
        _print_weights(summary, summary.feature_names)
    if summary.warnings:
        print_line()
    for warning in summary.warnings:
        print_line(("warning: ", "yellow"), warning)


def _print_layers(summary: ModelSummary) -> None:
    n = summary.row_count or "n"
    rows = [
        [
            str(number),
            f"({n}, {layer.input_count})",
            f"({n}, {layer.size})",
            (f"{layer.norm} norm, " if layer.norm else "") + layer.activation_label,
            f"{layer.parameter_count:,}",
            layer.weight_source,
        ]
        for number, layer in enumerate(summary.layers, 1)
    ]
    print_grid(["layer", "input", "output", "activation", "parameters", "weights from"], rows, left={1, 2, 3, 5})


def _list_totals(summary: ModelSummary) -> dict[str, str]:
    fields = {}
    if not isinstance(summary.inputs, int) and not summary.columns:
        fields["inputs"] = format_names(summary.inputs, 100)
    if summary.fill_missing:
        fields["missing"] = "a missing input is replaced by its value in `fill_missing`"
    if summary.member_count > 1:
        fields["ensemble"] = f"{summary.member_count} networks, averaged; the first is shown"
    fields["parameters"] = f"{summary.parameter_count:,}"
    fields["size"] = f"{format_count(summary.byte_count, 'byte')} as {summary.dtype}"
    fields["work"] = f"{format_count(summary.multiply_adds, 'multiply-add')} per row"
    fields["output"] = summary.output
    if summary.classes:
        fields["classes"] = format_names(summary.classes, 100)
    if summary.training_row_count:
        fields["trained on"] = format_count(summary.training_row_count, "row")
    if summary.split_description:
        fields["held out"] = summary.split_description
    return fields


def _print_activation_statistics(summary: ModelSummary) -> None:
    member = ", in the first member" if summary.member_count > 1 else ""
    print_line(f"Values after each activation, on {format_count(summary.row_count or 0, 'row')}{member}:")
    rows = [
        [
            str(number),
            layer.activation_label,
            *(f"{value:.3g}" for value in (layer.mean, layer.standard_deviation, layer.signal)),
            *("-" if value is None else f"{value:.0%}" for value in (layer.dead_fraction, layer.saturated_fraction)),
        ]
        for number, layer in enumerate(summary.layers, 1)
    ]
    print_grid(["layer", "activation", "mean", "spread", "signal", "dead", "saturated"], rows, left={1})
    print_line(("signal is how much a unit varies from row to row", "dim"))


def _print_weights(summary: ModelSummary, feature_names: list[str]) -> None:
    member = f" of member 1 of {summary.member_count}" if summary.member_count > 1 else ""
    input_names = feature_names
    for number, layer in enumerate(summary.layers, 1):
        vectors = {"bias": layer.bias} if layer.bias else {}
        vectors |= {f"norm {name}": vector for name, vector in (layer.norm_state or {}).items()}
        _print_matrix(f"layer {number}{member}, weights", input_names, layer.weight_matrix or [], vectors)
        input_names = [f"y_{index}" for index in range(layer.size)]
    if summary.shortcut_matrix:
        _print_matrix(f"linear path to the last layer{member}", feature_names, summary.shortcut_matrix, {})
    note = "a row for each input, a column for each unit"
    print_line((note + ("; layer 1 reads the scaled columns, not the raw ones" if summary.columns else ""), "dim"))


def _print_matrix(title: str, names: Sequence[str], matrix: list[list[float]], vectors: dict[str, list[float]]) -> None:
    size, shown = len(matrix[0]), _MAX_TERMINAL_WEIGHT_ROWS if sys.stdout.isatty() else len(matrix)
    rows = [[name, *map(format_output, row)] for name, row in zip(names[:shown], matrix[:shown], strict=True)]
    if len(matrix) > shown:
        rows.append([f"... {format_count(len(matrix) - shown, 'more row')}; a pipe or a file gets them all"])
    rows += [[f"({name})", *map(format_output, vector)] for name, vector in vectors.items()]
    print_line()
    print_line((f"{title}, shape ({len(matrix)}, {size})", "cyan"))
    print_grid(["input", *(f"z_{index}" for index in range(size))], rows, left={0})
