"""Encoded rows to the result columns of `forward` and `predict`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import format_count, format_names
from mlpcli.model.heads import ClassificationHead, RegressionHead
from mlpcli.model.intervals import MAX_LEVEL, MIN_LEVEL, count_required_rows
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn import Array
from mlpcli.tables.results import ResultBatch, ResultSchema

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class PredictionOptions:
    row_sums: bool = True
    alias: str | None = None
    """`NAME` for the prediction alone under that name, or `NAME=COLUMN` for one output column alone"""
    threshold: float | None = None
    interval: float | None = None


class Predictor:
    """Computes the result columns that `options` ask of `pipeline`, after the columns named `kept`."""

    def __init__(self, pipeline: Pipeline, options: PredictionOptions, kept: Sequence[str] = ()) -> None:
        check_threshold(pipeline, options.threshold)
        check_interval(pipeline, options.interval)
        self.pipeline, self.options = pipeline, options
        head = pipeline.head
        self._numbers = [*head.output_names, *(() if options.interval is None else ("lower", "upper"))]
        self._has_row_sum = (
            options.row_sums
            and options.alias is None
            and len(self._numbers) > 1
            and not isinstance(head, RegressionHead)
        )
        prediction, outputs, self._selection = self._select_columns(options.alias)
        labels = head.labels if isinstance(head, ClassificationHead) else ()
        self.schema = ResultSchema(
            kept, prediction, outputs, "row_sum" if self._has_row_sum else None, labels, pipeline.classes
        )
        if repeated := [name for name, count in Counter(self.schema.names).items() if count > 1]:
            hint = t"rename the kept column, or name the prediction with {Option('as_')}"
            raise MlpError(f"the output would have two columns named {format_names(repeated)}", hint=hint)

    @np.errstate(all="ignore")
    def compute_numbers(self, compact: Array) -> Array:
        """Return the outputs of `compact` [rows, compact values], followed by their bounds or their row sum."""
        pipeline, count = self.pipeline, self.pipeline.output_count
        numbers = np.empty((len(compact), len(self._numbers) + self._has_row_sum), pipeline.output_dtype, order="F")
        outputs = pipeline.compute_outputs(compact, out=numbers[:, :count])
        if self._has_row_sum:
            numbers[:, count] = outputs.sum(axis=1, dtype=np.float64)
        if self.options.interval is not None:
            numbers[:, count:] = compute_intervals(pipeline, compact, outputs, self.options.interval)
        return numbers

    def create_results(self, numbers: Array, kept: Sequence[pl.Series] = ()) -> ResultBatch:
        """Return the rows of the schema, for a result of `compute_numbers` and the cells of the kept columns."""
        head, predicted = self.pipeline.head, None
        if self.schema.prediction and isinstance(head, ClassificationHead):
            predicted = head.predict_classes(numbers[:, : len(head.classes)], self.options.threshold)
        return ResultBatch(self.schema, list(kept), predicted, numbers[:, self._selection])

    def _select_columns(self, alias: str | None) -> tuple[str | None, list[str], slice]:
        """Return the name of the class column, the names of the number columns, and their slice of the numbers."""
        if alias is None:
            return "prediction" if self.pipeline.classes else None, self._numbers, slice(None)
        if not alias.strip():
            raise MlpError(t"{Option('as_')} is empty", expected="NAME or NAME=COLUMN")
        name, _, column = alias.partition("=")
        if name and column in self._numbers:
            index = self._numbers.index(column)
            return None, [name], slice(index, index + 1)
        if column.startswith(("p_", "out_", "prediction")):
            message = t"{Option('as_')} names an output that the model lacks"
            raise MlpError(message, expected=format_names(self._numbers), found=format_names([column]))
        if self.pipeline.classes:
            return alias, [], slice(0)
        if self.pipeline.output_count == 1:
            return None, [alias, *self._numbers[1:]], slice(None)
        raise MlpError(
            t"{Option('as_')} names one prediction, but the model has {self.pipeline.output_count} outputs",
            hint=t"choose one, as in {Option('as_', f'{alias}={self._numbers[0]}')}, or name the `classes` in the spec",
        )


def compute_intervals(pipeline: Pipeline, compact: Array, outputs: Array, level: float) -> Array:
    """Return the bounds [rows, 2] at `level` for `compact` rows and their `outputs` [rows, 1]."""
    assert pipeline.intervals and isinstance(pipeline.head, RegressionHead)
    bounds = np.empty((len(compact), 2))
    for rows, features in pipeline.iterate_features(compact):
        bounds[rows] = pipeline.intervals.compute_bounds(features, outputs[rows], pipeline.head, level)
    return bounds


def check_threshold(pipeline: Pipeline, threshold: float | None) -> None:
    """Raise an error unless `threshold` is None or applies to `pipeline`."""
    if threshold is None:
        return
    if not 0 <= threshold <= 1:
        raise MlpError(t"invalid {Option('threshold')}", expected="a probability from 0 to 1", found=str(threshold))
    if len(pipeline.classes) != 2:
        found = format_count(len(pipeline.classes), "named class", "named classes")
        raise MlpError(t"{Option('threshold')} needs a classifier of two classes", found=found)


def check_interval(pipeline: Pipeline, level: float | None) -> None:
    """Raise an error unless `level` is None or `pipeline` can give intervals at that level."""
    if level is None:
        return
    option, training = Option("interval"), pipeline.training
    if not MIN_LEVEL <= level <= MAX_LEVEL:
        raise MlpError(t"invalid {option}", expected=f"a level from {MIN_LEVEL} to {MAX_LEVEL}", found=str(level))
    if training is None or not isinstance(pipeline.head, RegressionHead) or pipeline.output_count > 1:
        raise MlpError(t"{option} needs a regressor of one target, trained by mlp")
    if not training.mean_outputs:
        message = t"{option} needs held-out errors, which a model from format 1 does not store"
        raise MlpError(message, hint="train the model again")
    row_count = pipeline.intervals.row_count if pipeline.intervals else training.scored_row_count
    if not pipeline.intervals or row_count < count_required_rows(level):
        raise MlpError(
            f"too few rows were held out in training for an interval at level {level:g}",
            expected=f"at least {count_required_rows(level):,} held-out rows",
            found=f"{row_count:,}",
            hint="use a lower level, or train on more rows",
        )
