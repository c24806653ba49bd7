"""Value types that the sections of a spec share."""

from typing import Annotated

from msgspec import Meta, Struct

# A description is shown by editors, and is also the "expected" line of an error message.
Name = Annotated[str, Meta(description="a name", min_length=1)]
Names = Annotated[list[Name], Meta(min_length=1)]
Count = Annotated[int, Meta(description="an integer, 1 or more", ge=1)]
Number = Annotated[float, Meta(description="a finite number")]
PositiveNumber = Annotated[float, Meta(description="a number above 0", gt=0)]
NonNegativeNumber = Annotated[float, Meta(description="a number, 0 or more", ge=0, lt=1e30)]
Fraction = Annotated[float, Meta(description="a number that is at least 0 and less than 1", ge=0, lt=1)]


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A mapping in a spec. Its keys are stored in model files, so they must not change."""
