"""mlp forward"""

import sys
from typing import Annotated

import typer

from mlpcli.cli import options
from mlpcli.cli.parameters import open_data_source, select_row_format
from mlpcli.cli.views.console import print_diagnostics
from mlpcli.common.diagnostics import create_notice


def run_forward(
    context: typer.Context,
    model: options.Model,
    data: options.OptionalData = None,
    matrix: options.Matrix = None,
    output: options.RowOutput = None,
    file_format: options.RowFormat = None,
    alias: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="Write only the prediction, as NAME; or one column: NAME=p_yes."),
    ] = None,
    threshold: options.Threshold = None,
    interval: Annotated[
        float | None,
        typer.Option(parser=options.parse_number, metavar="LEVEL", help="Add lower and upper bounds: 0.9."),
    ] = None,
    row_sums: Annotated[bool, typer.Option(help="Add each row's sum.", show_default=False)] = True,
    trace: Annotated[bool, typer.Option("--trace", help="Show each layer before and after its activation.")] = False,
    keep: options.Keep = None,
    columns: options.Columns = None,
    drop: options.Drop = None,
    strict: options.Strict = False,
    seed: options.Seed = None,
    init: options.Init = None,
    separator: options.Separator = None,
    skip: options.Skip = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
    missing: options.Missing = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Feed rows through a network, and show shapes, outputs and row sums.

    Example: `mlp forward configs/classifier.yaml configs/classifier.csv`
    """
    from mlpcli.api.forward import WRITERS, PredictionOptions, write_predictions
    from mlpcli.api.inputs import read_model
    from mlpcli.cli.views.forward import format_shapes, select_report_writer

    row_format = select_row_format(output, file_format, list(WRITERS))
    if alias is not None and not alias.strip():
        raise typer.BadParameter("the name is empty", param_hint="--as")
    prints_rows = bool(row_format and not output)
    with open_data_source(context.params, streams_rows=prints_rows or not (output or sys.stdout.isatty())) as source:
        result = write_predictions(
            read_model(model, seed, init),
            source,
            PredictionOptions(row_sums, alias, threshold, interval),
            WRITERS[row_format] if row_format else select_report_writer(),
            output or sys.stdout.buffer,
        )
    if trace:
        from mlpcli.cli.views.trace import print_trace

        print_trace(result, sys.stderr if prints_rows else sys.stdout)
    print_diagnostics(result.diagnostics, quiet)
    if row_format:
        shapes = ", ".join(format_shapes(result.row_count, result.pipeline.input_count, result.pipeline.output_count))
        print_diagnostics([create_notice(shapes + (f"; wrote {output}" if output else ""))], quiet)
