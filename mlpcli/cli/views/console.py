"""Lines of text. User text is never parsed as markup, and cannot send commands to the terminal."""

import shlex
import sys
from collections.abc import Iterable
from typing import TextIO

from mlpcli.common.diagnostics import Diagnostic, Option
from mlpcli.common.formatting import escape_control_characters

_PREFIXES = {"notice": ("note: ", "dim"), "warning": ("warning: ", "yellow"), "error": ("error: ", "bold red")}


def print_line(*parts: str | tuple[str, str], stream: TextIO | None = None) -> None:
    """Print `parts`, each of which is text, or text with its style on a terminal."""
    stream = stream or sys.stdout
    pairs = [(part, "") if isinstance(part, str) else part for part in parts]
    styled = [(escape_control_characters(text), style) for text, style in pairs]
    if stream.isatty() and any(style for _, style in styled):
        from rich.console import Console
        from rich.text import Text

        Console(file=stream).print(Text.assemble(*styled), soft_wrap=True)
    else:
        line = "".join(text for text, _ in styled) + "\n"
        stream.write(line.encode(stream.encoding, "backslashreplace").decode(stream.encoding))


def print_diagnostics(diagnostics: Iterable[Diagnostic], quiet: bool = False) -> None:
    """Print `diagnostics` to standard error, without the notices if `quiet` is set."""
    for diagnostic in diagnostics:
        if quiet and diagnostic.level == "notice":
            continue
        if diagnostic.level != "error":  # after an error, standard output may be what failed
            sys.stdout.flush()
        headline, *details = diagnostic.render(format_flag).split("\n")
        print_line(_PREFIXES[diagnostic.level], headline, stream=sys.stderr)
        for line in details:
            print_line(line, stream=sys.stderr)


def format_flag(option: Option) -> str:
    """Spell `option` as it is typed in a shell."""
    flag = option.name.rstrip("_").replace("_", "-")
    if option.value is None or isinstance(option.value, bool):
        return f"--no-{flag}" if option.value is False else f"--{flag}"
    value = str(option.value)
    return f"--{flag} {repr(value) if value in ('.', ',') else shlex.quote(value)}"


def print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
