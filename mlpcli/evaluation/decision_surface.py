"""The outputs of a model with two inputs on a grid, and a sample of rows to draw over it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpcli.encoders.base import ColumnEncoder, Values
from mlpcli.encoders.categorical import CategoricalEncoder
from mlpcli.encoders.numeric import NumericEncoder
from mlpcli.encoders.table import TableEncoder
from mlpcli.evaluation.sampling import ReservoirSample
from mlpcli.model.batch_reader import EncodedBatch
from mlpcli.model.heads import RegressionHead
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn import Array
from mlpcli.tables.categories import UNKNOWN, CategoryLookup
from mlpcli.tables.cell_formats import DateFormat, NumberFormat

_MAX_POINTS = 2_000
_GRID_SIZE = 200
_MARGIN = 0.12


@dataclass(frozen=True, eq=False)
class SurfaceAxis:
    name: str
    grid: Array
    """Ascending coordinates"""
    categories: tuple[str, ...] = ()
    """For a categorical input, whose coordinate is the category's index"""
    is_date: bool = False


@dataclass(frozen=True, eq=False)
class DecisionSurface:
    axes: tuple[SurfaceAxis, ...]
    outputs: Array
    """[y, x, outputs]"""
    output_names: list[str]
    classes: tuple[str, ...]
    """Empty unless the outputs are the probabilities of exclusive classes"""
    points: Array
    """[rows, 2]"""
    point_values: Array
    """[rows]: a class index if there are `classes`, or else a value of the first output; NaN if unknown"""
    target: str | None
    """The column that `point_values` come from, or None if they are the model's predictions"""


def has_decision_surface(pipeline: Pipeline) -> bool:
    """Whether `pipeline` has two inputs, each of which fits on an axis."""
    encoders = _get_encoders(pipeline)
    return pipeline.input_count == 2 and all(
        isinstance(one, NumericEncoder | CategoricalEncoder | None) for one in encoders
    )


class SurfaceBuilder:
    """Collects the rows of a table. If `target` is given, each batch has that column as its only extra text."""

    def __init__(self, pipeline: Pipeline, input_names: list[str], target: str | None) -> None:
        self.pipeline, self.input_names, self.target = pipeline, input_names, target
        self.encoders = _get_encoders(pipeline)
        self._sample = ReservoirSample(_MAX_POINTS)

    def add_batch(self, batch: EncodedBatch) -> None:
        columns = batch.values or batch.compact.T
        points = np.column_stack(list(map(_to_coordinates, self.encoders, columns, strict=True)))
        targets = batch.extra_texts[0].fill_null("").to_numpy() if self.target else np.zeros(len(batch))
        self._sample.add(points, batch.compact, targets)

    def compute_surface(self) -> DecisionSurface:
        """Evaluate the model on a grid that covers the rows added so far."""
        pipeline, (points, compact, targets) = self.pipeline, self._sample.arrays
        axes = tuple(map(_create_axis, self.input_names, self.encoders, points.T, strict=True))
        columns = [coordinates.ravel() for coordinates in np.meshgrid(*(axis.grid for axis in axes))]
        if isinstance(pipeline.encoder, TableEncoder):
            grid = pipeline.encoder.transform(list(map(_to_cells, axes, columns, strict=True))).compact
        else:
            grid = np.column_stack(columns)
        outputs = pipeline.compute_outputs(grid).reshape(_GRID_SIZE, _GRID_SIZE, -1)
        names = pipeline.head.output_names
        classes = pipeline.classes or (tuple(names) if pipeline.layers[-1].activation.name == "softmax" else ())
        if self.target:
            values = self._parse_targets(targets.tolist())
        else:
            predictions = pipeline.compute_outputs(compact)
            values = predictions.argmax(axis=1) if classes else predictions[:, 0]
        return DecisionSurface(axes, outputs, names, classes, points, values.astype(float), self.target)

    def _parse_targets(self, cells: list[str]) -> Array:
        head = self.pipeline.head
        if isinstance(head, RegressionHead):
            number_format = head.formats[0] if head.formats else NumberFormat()
            return np.array([number_format.parse_cell(cell) for cell in cells], float)
        codes = np.array(list(map(CategoryLookup(self.pipeline.classes).get_code, cells)))
        return np.where(codes == UNKNOWN, np.nan, codes)


def _get_encoders(pipeline: Pipeline) -> tuple[ColumnEncoder | None, ...]:
    return pipeline.encoder.columns if isinstance(pipeline.encoder, TableEncoder) else (None, None)


def _to_coordinates(encoder: ColumnEncoder | None, cells: Any) -> Array:
    if isinstance(encoder, CategoricalEncoder):
        codes = encoder.lookup.get_codes(cells)
        return np.where(codes == UNKNOWN, np.nan, codes)
    return np.asarray(cells, np.float64)


def _to_cells(axis: SurfaceAxis, coordinates: Array) -> Values:
    if not axis.categories:
        return coordinates
    import polars as pl

    return pl.Series(axis.categories).gather(coordinates.round().astype(int))


def _create_axis(name: str, encoder: ColumnEncoder | None, coordinates: Array) -> SurfaceAxis:
    if isinstance(encoder, CategoricalEncoder):
        categories = encoder.categories or ("",)
        return SurfaceAxis(name, np.linspace(-0.499, len(categories) - 0.501, _GRID_SIZE), categories)
    present = coordinates[np.isfinite(coordinates)]
    low, high = (present.min(), present.max()) if len(present) else (0.0, 0.0)
    margin = _MARGIN * (high - low) or max(1.0, _MARGIN * abs(high))
    is_date = encoder is not None and isinstance(encoder.format, DateFormat)
    return SurfaceAxis(name, np.linspace(low - margin, high + margin, _GRID_SIZE), is_date=is_date)
