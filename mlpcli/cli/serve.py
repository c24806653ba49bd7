"""mlp serve"""

import os
from typing import Annotated

import typer

from mlpcli.cli import options
from mlpcli.cli.views.console import print_diagnostics
from mlpcli.common.diagnostics import create_notice
from mlpcli.common.extras import require_extra

_parse_port, _parse_worker_count = options.create_integer_parser(0, 65_535), options.create_integer_parser(1, 256)


def run_serve(
    model: options.Model,
    host: Annotated[
        str, typer.Option("--host", metavar="HOST", help="Any but the default requires a token in MLP_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", parser=_parse_port, metavar="PORT", help="0 for any free port.")
    ] = 8000,
    workers: Annotated[
        int, typer.Option(parser=_parse_worker_count, metavar="N", help="Processes; each uses one core.")
    ] = 1,
    seed: options.Seed = None,
    init: options.Init = None,
    quiet: options.Quiet = False,
) -> None:
    """Answer HTTP requests with a model's predictions.

    POST a JSON record, or a list of them, to /predict. /openapi.json describes the columns.

    For example: `mlp serve model.safetensors --port 8000`
    """
    require_extra("serve", "mlp serve")
    from mlpcli.api.inputs import read_model
    from mlpcli.api.serve import PredictionService
    from mlpcli.server.access import LOOPBACK_ADDRESS, TOKEN_VARIABLE, AccessPolicy
    from mlpcli.server.runner import run_server

    host = LOOPBACK_ADDRESS if host.lower() == "localhost" else host
    policy = AccessPolicy.from_host(host, os.environ.get(TOKEN_VARIABLE, ""))
    service = PredictionService(read_model(model, seed, init))

    def announce_url(url: str) -> None:
        access = f", with the bearer token from {TOKEN_VARIABLE}" if policy.token_digest else ""
        message = f"serving {model} at {url}/predict{access}; Ctrl-C stops it"
        print_diagnostics([*service.notices, create_notice(message)], quiet)

    run_server(service, policy, (host, port), workers, announce_url)
