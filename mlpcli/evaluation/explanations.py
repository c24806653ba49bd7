"""Shapley values of the input columns, by antithetic permutation sampling. docs/decisions.md gives the method."""

from typing import NamedTuple

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import format_count, format_names, quote_value
from mlpcli.encoders.table import TableEncoder
from mlpcli.evaluation.background import sample_background
from mlpcli.evaluation.column_replacement import ColumnBlock, iterate_tiles
from mlpcli.model.heads import ClassificationHead
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn import Array
from mlpcli.tables.categories import UNKNOWN, CategoryLookup

_EVALUATIONS_PER_ROW = 4_096
_MIN_BACKGROUND_ROWS, _MAX_BACKGROUND_ROWS = 16, 64


class Explanations(NamedTuple):
    output_indices: Array
    """[rows]: which of the model's outputs is explained"""
    outputs: Array
    """[rows]: that output"""
    base: Array
    """[rows]: its mean on the training rows"""
    contributions: Array
    """[rows, input columns]: they sum to `outputs - base`"""


class Explainer:
    """Explains the probability of `class_name`, or by default the positive class, the predicted class or the target.

    The background rows and the column orders are fixed here, so a row's explanation depends on that row alone.
    """

    @np.errstate(all="ignore")
    def __init__(self, pipeline: Pipeline, class_name: str | None = None) -> None:
        encoder, training = pipeline.encoder, pipeline.training
        if training is None or not isinstance(encoder, TableEncoder):
            raise MlpError(
                "an explanation compares a row with the training rows, of which this model records nothing",
                expected="a model trained by mlp",
                hint=t"{Option('importance', True)} of `evaluate` works with any model",
            )
        if not training.mean_outputs:
            message = "an explanation needs the distribution of each column, which a model from format 1 does not store"
            raise MlpError(message, hint="train the model again")
        if len(training.targets) > 1:
            found, hint = format_count(len(training.targets), "target"), "train a model for the target to explain"
            raise MlpError("an explanation needs a model of one target", found=found, hint=hint)
        self.pipeline, self.columns, self.target = pipeline, encoder.columns, training.targets[0]
        self.output_index = _find_output_index(pipeline, class_name)
        """None for each row's predicted class"""
        self._mean_outputs = np.array(training.mean_outputs)

        column_count, rng = len(self.columns), np.random.default_rng(0)
        row_count = min(max(_EVALUATIONS_PER_ROW // (2 * column_count), _MIN_BACKGROUND_ROWS), _MAX_BACKGROUND_ROWS)
        background = sample_background(encoder, training.column_factors, row_count, rng)
        self._orders = [rng.permutation(column_count).tolist() for _ in range(row_count)]
        self._blocks = [ColumnBlock(pipeline, index) for index in range(column_count)]
        self._background_features = [block.expand(background) for block in self._blocks]
        self._background_projection = self._project(background)

    def get_output_name(self, output_index: int | None) -> str:
        """Return what the output `output_index` means. None stands for each row's predicted class."""
        if not (classes := self.pipeline.classes):
            return f"predicted {self.target}"
        if output_index is None:
            return "probability of the predicted class"
        return f"probability that {self.target} is {classes[output_index]}"

    @np.errstate(all="ignore")
    def explain(self, compact: Array, outputs: Array) -> Explanations:
        """Explain `compact` [rows, compact values], for which the model gave `outputs` [rows, outputs]."""
        indices = outputs.argmax(axis=1) if self.output_index is None else np.full(len(outputs), self.output_index)
        explained, base = outputs[np.arange(len(outputs)), indices], self._mean_outputs[indices]
        contributions = np.empty((len(compact), len(self.columns)))
        for rows in iterate_tiles(len(compact)):
            means, magnitudes = self._sample_contributions(np.asfortranarray(compact[rows]), indices[rows])
            # The background's mean output is near `base` but not equal. The columns share the difference in
            # proportion to their variance bound, so that a column with no effect gets none of it.
            shares = np.square(magnitudes / magnitudes.max(axis=0).clip(np.finfo(float).tiny))
            shares[:, ~shares.any(axis=0)] = 1
            residuals = explained[rows] - base[rows] - means.sum(axis=0)
            contributions[rows] = (means + residuals * shares / shares.sum(axis=0)).T
        return Explanations(indices, explained, base, contributions)

    def _project(self, compact: Array) -> Array:
        pipeline = self.pipeline
        return pipeline.ensemble.project(pipeline.encoder.expand(compact).astype(pipeline.spec.dtype)).T

    def _sample_contributions(self, compact: Array, output_indices: Array) -> tuple[Array, Array]:
        """Return the mean and the mean magnitude [input columns, rows] of each column's marginal contributions.

        For each background row, the columns are replaced one at a time by those of the explained row, and in the same
        order those of the explained row by the background's. Together the two paths are exact for pairs of columns.
        """
        row_count, features = len(compact), [block.expand(compact) for block in self._blocks]
        projection = self._project(compact)
        selection = np.arange(2 * row_count), np.tile(output_indices, 2)
        offset, ends, both = np.empty_like(projection), *np.empty((2, len(projection), 2, row_count), projection.dtype)

        def compute_path_difference() -> Array:
            np.add(ends[:, 0], offset, out=both[:, 0])
            np.subtract(ends[:, 1], offset, out=both[:, 1])
            outputs = self.pipeline.decode_projection(both.reshape(len(both), -1).T)[selection].astype(np.float64)
            return outputs[:row_count] - outputs[row_count:]

        totals, magnitudes = np.zeros((2, len(features), row_count))
        ends[:, 1] = projection
        for sample_index, order in enumerate(self._orders):
            ends[:, 0], offset[:] = self._background_projection[:, sample_index, None], 0
            difference = compute_path_difference()
            for index in order:
                change = features[index] - self._background_features[index][:, sample_index, None]
                offset += self._blocks[index].weights @ change
                previous, difference = difference, compute_path_difference()
                totals[index] += difference - previous
                magnitudes[index] += np.abs(difference - previous)
        return totals / (2 * len(self._orders)), magnitudes / (2 * len(self._orders))


def _find_output_index(pipeline: Pipeline, class_name: str | None) -> int | None:
    head = pipeline.head
    if not isinstance(head, ClassificationHead):
        if class_name is not None:
            raise MlpError(t"{Option('class_')} needs a classifier", found="a regressor")
        return 0
    if class_name is None:
        return head.positive_index if len(head.classes) == 2 else None
    if (index := CategoryLookup(head.classes).get_code(class_name)) == UNKNOWN:
        message = t"{Option('class_')} is not a class of the model"
        raise MlpError(message, expected=format_names(head.classes), found=quote_value(class_name))
    return index
