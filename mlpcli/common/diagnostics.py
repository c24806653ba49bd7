"""Errors, warnings and notices. Text refers to an `Option`, which each front end spells in its own way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import replace
from dataclasses import dataclass
from string.templatelib import Template, convert
from typing import Literal

type Message = str | Template
"""Plain text, or a t-string that interpolates `Option`s and other messages"""
type Reporter = Callable[[Diagnostic], None]


@dataclass(frozen=True)
class Option:
    """A user option by its Python keyword, optionally with a value: `Option("decimal", ",")`."""

    name: str
    value: str | float | bool | None = None


class Excerpt(str):
    """Part of a message that quotes cells of a table. A report that may be shared omits it."""


def format_keyword(option: Option) -> str:
    """Spell `option` as a Python keyword argument."""
    return f"`{option.name}`" if option.value is None else f"{option.name}={option.value!r}"


def render_message(message: object, format_option: Callable[[Option], str] = format_keyword) -> str:
    """Convert `message` to text, with each option spelled by `format_option`."""
    if isinstance(message, Option):
        return format_option(message)
    if not isinstance(message, Template):
        return str(message)
    return "".join(
        part
        if isinstance(part, str)
        else render_message(part.value, format_option)
        if isinstance(part.value, Option | Template)
        else format(convert(part.value, part.conversion), part.format_spec)
        for part in message
    )


@dataclass(frozen=True)
class Diagnostic:
    """One message for the user. `--quiet` drops a notice, but not a warning."""

    level: Literal["notice", "warning", "error"]
    message: Message
    location: Message = ""
    expected: Message = ""
    found: Message = ""
    hint: Message = ""

    def render(self, format_option: Callable[[Option], str] = format_keyword) -> str:
        """Return the headline, followed by one indented line for each detail."""
        if not (self.location or self.expected or self.found or self.hint):
            return render_message(self.message, format_option)
        location, message, *details = (
            render_message(part, format_option)
            for part in (self.location, self.message, self.expected, self.found, self.hint)
        )
        lines = [
            f"  {label}: {text}" for label, text in zip(("expected", "found", "fix"), details, strict=True) if text
        ]
        return "\n".join([f"{location}: {message}" if location else message, *lines])


def create_notice(message: Message) -> Diagnostic:
    return Diagnostic("notice", message)


def create_warning(message: Message) -> Diagnostic:
    return Diagnostic("warning", message)


class MlpError(ValueError):
    """Invalid input. `diagnostic` holds its location, the expected and found values, and a hint."""

    def __init__(
        self,
        message: Message,
        *,
        location: Message = "",
        expected: Message = "",
        found: Message = "",
        hint: Message = "",
    ) -> None:
        super().__init__(render_message(message))
        self.diagnostic = Diagnostic("error", message, location, expected, found, hint)

    def __str__(self) -> str:
        return self.diagnostic.render()


@contextmanager
def add_error_location(location: Message) -> Iterator[None]:
    """Set `location` on any `MlpError` that is raised without one."""
    try:
        yield
    except MlpError as error:
        error.diagnostic = replace(error.diagnostic, location=error.diagnostic.location or location)
        raise
