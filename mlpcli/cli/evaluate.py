"""mlp evaluate"""

from typing import Annotated

import typer

from mlpcli.cli import options
from mlpcli.cli.parameters import open_data_source
from mlpcli.cli.views.console import print_diagnostics, print_json
from mlpcli.common.diagnostics import create_notice


def run_evaluate(
    context: typer.Context,
    model: options.Model,
    data: options.Data,
    target: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The true values, if not the column that training used.")
    ] = None,
    task: options.Task = None,
    threshold: options.Threshold = None,
    importance: Annotated[bool, typer.Option("--importance", help="Add each column's permutation importance.")] = False,
    output_format: options.TextOrJson = "text",
    plot: options.Plot = None,
    report: options.Report = None,
    weight: options.Weight = None,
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
    """Score a model on a table with known targets, beside a baseline.

    Example: `mlp evaluate rent.safetensors configs/flats_new.csv --importance`
    """
    from mlpcli.api.evaluate import EvaluationOptions, evaluate_model
    from mlpcli.api.inputs import read_model
    from mlpcli.cli.views.evaluation import create_evaluation_document, print_evaluation

    evaluation_options = EvaluationOptions(target or (), task, weight, threshold, importance)
    with open_data_source(context.params) as source:
        evaluation = evaluate_model(read_model(model, seed, init), source, evaluation_options, plot, report)
    if output_format == "json":
        print_json(create_evaluation_document(evaluation))
    else:
        print_evaluation(evaluation)
    written = [create_notice(f"wrote {path}") for path in (plot, report) if path]
    print_diagnostics([*evaluation.diagnostics, *written], quiet)
