"""mlp train"""

from contextlib import closing
from pathlib import Path
from time import monotonic, process_time
from typing import Annotated

import typer

from mlpcli.api.options import TableOptions
from mlpcli.cli import options
from mlpcli.cli.parameters import create_options
from mlpcli.cli.views.console import print_diagnostics, print_json
from mlpcli.common.diagnostics import Diagnostic, MlpError, create_notice

_DEFAULT_OUTPUT = Path("model.safetensors")


def run_train(
    context: typer.Context,
    files: Annotated[
        list[str], typer.Argument(metavar="[SPEC] DATA", help="A table, with or without a spec before it.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", parser=Path, help="By default a new model.safetensors."),
    ] = None,
    target: options.Target = None,
    task: options.Task = None,
    log_target: options.LogTarget = False,
    positive: options.Positive = None,
    time_limit: options.TimeLimit = None,
    columns: options.Columns = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    text: options.Text = None,
    weight: options.Weight = None,
    group: options.GroupColumn = None,
    time: options.TimeColumn = None,
    split: options.Split = None,
    seed: options.Seed = None,
    validation: options.Validation = None,
    init: options.Init = None,
    output_format: options.TextOrJson = "text",
    plot: options.Plot = None,
    report: options.Report = None,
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
    """Fit a model to a table, and write it to one file.

    Example: `mlp train configs/flats.csv --target rent -o rent.safetensors`
    """
    start_time = monotonic() - process_time()  # the time limit includes the start of the process
    from mlpcli.api.train import TrainingOptions, train_model
    from mlpcli.cli.views.training import TrainingProgressBar, create_training_document, print_training

    *specs, data = files
    if len(specs) > 1 or data.lower().endswith((".yaml", ".yml")):
        raise typer.BadParameter("give one table, or a spec and then one table")
    if not specs and not target:
        raise typer.BadParameter("name the column to predict", param_hint="--target")
    if output is None and (output := _DEFAULT_OUTPUT).exists():
        raise MlpError("a model is already here", location=str(output), hint=f"use -o {output} to replace it")
    table = create_options(TableOptions, context.params)
    training_options = create_options(
        TrainingOptions, context.params, spec=Path(specs[0]) if specs else None, table=table
    )

    with closing(TrainingProgressBar(not quiet)) as bar:

        def print_diagnostic(diagnostic: Diagnostic) -> None:
            bar.hide()
            print_diagnostics([diagnostic], quiet)

        result = train_model(
            data,
            training_options,
            print_diagnostic,
            on_epoch=bar.update_epoch,
            output=output,
            plot=plot,
            report=report,
            start_time=start_time,
        )
    if output_format == "json":
        print_json(create_training_document(result))
    else:
        print_training(result)
    print_diagnostics([create_notice(f"wrote {path}") for path in (output, plot, report) if path], quiet)
