"""mlp explain"""

import sys
from typing import Annotated

import typer

from mlpcli.cli import options
from mlpcli.cli.parameters import open_data_source, select_row_format
from mlpcli.cli.views.console import print_diagnostics
from mlpcli.common.diagnostics import create_notice
from mlpcli.common.formatting import format_count


def run_explain(
    context: typer.Context,
    model: options.Model,
    data: options.OptionalData = None,
    matrix: options.Matrix = None,
    output: options.RowOutput = None,
    file_format: options.RowFormat = None,
    class_name: Annotated[
        str | None,
        typer.Option("--class", metavar="CLASS", help="Explain this class, not the positive or the predicted one."),
    ] = None,
    plot: options.Plot = None,
    keep: options.Keep = None,
    columns: options.Columns = None,
    drop: options.Drop = None,
    strict: options.Strict = False,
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
    """Show how much each column adds to each row's prediction.

    Example: `mlp explain rent.safetensors configs/flats_new.csv --keep id`
    """
    from mlpcli.api.explain import write_explanations
    from mlpcli.api.forward import WRITERS
    from mlpcli.api.inputs import read_model
    from mlpcli.cli.views.explanations import ExplanationReport

    row_format = select_row_format(output, file_format, list(WRITERS))
    writer = WRITERS[row_format] if row_format else ExplanationReport
    with open_data_source(context.params, streams_rows=not output) as source:
        row_count, diagnostics = write_explanations(
            read_model(model), source, class_name, plot, writer, output or sys.stdout.buffer
        )
    if written := " and ".join(str(path) for path in (output, plot) if path):
        diagnostics.append(create_notice(f"explained {format_count(row_count, 'row')}; wrote {written}"))
    print_diagnostics(diagnostics, quiet)
