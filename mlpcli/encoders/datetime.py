"""Columns of dates and times, as seconds since 1970."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpcli.encoders.numeric import NumericEncoder
from mlpcli.encoders.signal import Signal, SignalFunction
from mlpcli.nn import Array
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.cell_formats import DateFormat

if TYPE_CHECKING:
    from mlpcli.tables.loading import Column

_DAY = 86_400.0
_PERIODS = {_DAY: "day", 7 * _DAY: "week", 365.2425 * _DAY: "year"}
_MIN_CYCLES = 1.0
_MIN_FORECAST_CYCLES = 1.75  # a single cycle cannot tell a season from a change of level


class DatetimeEncoder(NumericEncoder, frozen=True, kw_only=True, tag="datetime"):
    """A number with periodic signals for the time of day, the day of the week and the day of the year."""

    @classmethod
    def accepts(cls, column: Column, settings: TrainingSpec) -> bool:
        return isinstance(column.format, DateFormat)

    @classmethod
    def select_signals(cls, sample: Array, is_time: bool) -> list[Signal]:
        signals = [Signal()]
        for period, name in _PERIODS.items():
            min_span = period * (_MIN_FORECAST_CYCLES if is_time else _MIN_CYCLES)
            if len(sample) and np.ptp(sample) >= min_span and np.ptp(sample % period) > 0:
                # The phase gets bins, which within a few years would memorize the days of each.
                is_smooth = is_time and name == "year" and np.ptp(sample) < 3 * period
                functions: list[SignalFunction] = ["sin", "cos"] if is_smooth else ["phase", "sin", "cos"]
                signals += [Signal(function=function, period=period) for function in functions]
        return signals

    def describe(self) -> str:
        cycles = list(dict.fromkeys(_PERIODS[signal.period] for signal in self.signals[1:]))
        return super().describe() + (f", cycles of a {', '.join(cycles)}" if cycles else "")

    def describe_signal(self, signal: Signal) -> str:
        return f"{_PERIODS[signal.period]}_{signal.function}"

    def format_value(self, value: Any) -> str:
        if math.isnan(value):
            return ""
        return str(np.datetime64(round(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
