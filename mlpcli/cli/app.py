"""The commands, joined into one program."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from mlpcli import __version__
from mlpcli.cli import evaluate, explain, export, forward, init, inspect, serve, train
from mlpcli.cli.command import Command, Group
from mlpcli.cli.views.console import print_diagnostics
from mlpcli.common.diagnostics import Diagnostic, MlpError

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "forward": forward.run_forward,
    "inspect": inspect.run_inspect,
    "train": train.run_train,
    "evaluate": evaluate.run_evaluate,
    "explain": explain.run_explain,
    "serve": serve.run_serve,
    "init": init.run_init,
    "export": export.run_export,
}
for name, function in _COMMANDS.items():
    app.command(name, cls=Command, no_args_is_help=name != "init")(function)
app.command("predict", cls=Command, no_args_is_help=True, short_help="The same as forward.")(forward.run_forward)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"mlp {__version__}")
        raise typer.Exit


@app.callback()
def _configure_group(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Build, run, explain and train multi-layer perceptrons.

    Example: `mlp init > net.yaml && mlp forward net.yaml --input 1,0.5,-1,2`
    """


def run_command(arguments: Sequence[str]) -> None:
    """Run `mlp` with `arguments`, and exit with its status."""
    try:
        app(arguments, prog_name="mlp")
    except MlpError as error:
        diagnostic = error.diagnostic
    except MemoryError as error:
        diagnostic = Diagnostic("error", "out of memory", found=str(error), hint="use a smaller network or table")
    except OSError as error:
        if not error.filename:  # or Python would fail to flush standard output again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        diagnostic = Diagnostic("error", error.strerror or str(error), str(error.filename or "standard output"))
    print_diagnostics([diagnostic])
    sys.exit(1)
