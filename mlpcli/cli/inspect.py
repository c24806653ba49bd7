"""mlp inspect"""

from contextlib import nullcontext
from typing import Annotated

import typer

from mlpcli.cli import options
from mlpcli.cli.parameters import open_data_source
from mlpcli.cli.views.console import print_diagnostics, print_json


def run_inspect(
    context: typer.Context,
    model: options.Model,
    data: options.OptionalData = None,
    matrix: options.Matrix = None,
    output_format: options.TextOrJson = "text",
    weights: Annotated[bool, typer.Option("--weights", help="Also show each layer's weights and biases.")] = False,
    plot: options.Plot = None,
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
    """Explain a network: layers, shapes and parameters, and with data the values in each layer.

    For a model with two inputs, `--plot` with data also draws the decision surface.

    Example: `mlp inspect configs/deep.yaml configs/deep.csv --init glorot_normal`
    """
    from mlpcli.api.inputs import read_model
    from mlpcli.api.inspect import inspect_model
    from mlpcli.cli.views.inspection import print_summary

    with nullcontext() if data is None and matrix is None else open_data_source(context.params) as source:
        inspection = inspect_model(read_model(model, seed, init), source, plot, weights)
    (print_json if output_format == "json" else print_summary)(inspection.summary)
    print_diagnostics(inspection.diagnostics, quiet)
