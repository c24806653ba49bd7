"""Typer's command classes, with plain help and plain conversion of values.

Typer converts values with pydantic, whose import takes 0.1 s and whose messages start with "Value error". Every value
here is text, a choice, or converted by its own `parser`, so none of that is needed.
"""

import os
import sys
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from mlpcli.cli.views.console import format_flag
from mlpcli.common.diagnostics import MlpError

_BROKEN_PIPE_STATUS = 141  # as if by SIGPIPE


class _PlainConversion:
    def coerce(self, value: Any, param: TyperOption | TyperArgument, ctx: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.coerce(item, param, ctx) for item in value]
        if not isinstance(value, str):
            return value
        choices, parser = param.type_descriptor.choices, param.type_descriptor.parameter_info.parser
        if choices and value not in choices:
            raise typer.BadParameter(f"{value!r} is not one of {', '.join(choices)}", ctx, param)
        try:
            return parser(value) if parser else value
        except MlpError as error:
            raise typer.BadParameter(error.diagnostic.render(format_flag), ctx, param) from None


def _simplify_parameters(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        parameter.get_runtime_param = _PlainConversion
        label = None if isinstance(parameter, TyperArgument) or parameter.is_flag else parameter.metavar
        parameter.display_type_rich = lambda ctx, label=label: label
    return parameters


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _simplify_parameters(super().get_params(ctx))


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _simplify_parameters(super().get_params(ctx))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [parameter for parameter in self.params if isinstance(parameter, TyperArgument)]
        return ["[OPTIONS]", *(str(one.metavar) if one.required else f"[{one.metavar}]" for one in arguments)]

    def invoke(self, ctx: Any) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(_BROKEN_PIPE_STATUS) from None
