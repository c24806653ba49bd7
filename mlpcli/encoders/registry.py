"""The column types. A new type is one module, and one entry here."""

from typing import TYPE_CHECKING

from mlpcli.encoders.base import ColumnEncoder
from mlpcli.encoders.categorical import CategoricalEncoder
from mlpcli.encoders.datetime import DatetimeEncoder
from mlpcli.encoders.numeric import NumericEncoder
from mlpcli.encoders.text.encoder import TextEncoder
from mlpcli.spec.training import TrainingSpec

if TYPE_CHECKING:
    from mlpcli.tables.loading import Column

type AnyColumnEncoder = NumericEncoder | DatetimeEncoder | TextEncoder | CategoricalEncoder

ENCODER_TYPES: tuple[type[ColumnEncoder], ...] = AnyColumnEncoder.__value__.__args__
"""In the order in which they are offered a column"""


def select_encoder_type(column: Column, settings: TrainingSpec) -> type[ColumnEncoder]:
    """Return the first type that accepts `column`."""
    return next(encoder_type for encoder_type in ENCODER_TYPES if encoder_type.accepts(column, settings))
