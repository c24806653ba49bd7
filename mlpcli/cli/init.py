"""mlp init"""

import sys

import typer

from mlpcli.api.options import TableOptions
from mlpcli.cli import options
from mlpcli.cli.parameters import create_options
from mlpcli.cli.views.console import print_diagnostics


def run_init(
    context: typer.Context,
    data: options.OptionalData = None,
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
    """Print a commented spec: a starter, or with a table the one that `train` would use.

    Example: `mlp init configs/flats.csv --target rent > rent.yaml`
    """
    given = {name for name, value in context.params.items() if value} - {"seed", "threads", "quiet"}
    if given and not (data and target):
        raise typer.BadParameter("give both a table and --target, or neither")
    if data is None:
        from mlpcli.api.starter import format_starter_spec

        spec = format_starter_spec(seed or 0)
    else:
        from mlpcli.api.train import TrainingOptions, format_recipe

        training_options = create_options(
            TrainingOptions, context.params, table=create_options(TableOptions, context.params)
        )
        spec = format_recipe(data, training_options, lambda diagnostic: print_diagnostics([diagnostic], quiet))
    sys.stdout.buffer.write(spec.encode())
