"""mlp export"""

from pathlib import Path
from typing import Annotated

import typer

from mlpcli.cli import options
from mlpcli.cli.views.console import print_diagnostics
from mlpcli.common.diagnostics import create_notice


def run_export(
    model: options.Model,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", parser=Path, help=".onnx, .safetensors or .yaml.")
    ],
    seed: options.Seed = None,
    init: options.Init = None,
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Write a model in another format. Randomly initialized weights are frozen.

    Example: `mlp export configs/classifier.yaml -o classifier.safetensors`
    """
    from mlpcli.api.export import export_model
    from mlpcli.api.inputs import read_model

    diagnostics = export_model(read_model(model, seed, init), output)
    print_diagnostics([*diagnostics, create_notice(f"wrote {output}")], quiet)
