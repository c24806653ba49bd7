"""Estimators for scikit-learn: `MlpClassifier` and `MlpRegressor`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import replace
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl

from mlpcli.api.model import Model, train
from mlpcli.common.diagnostics import MlpError
from mlpcli.common.extras import require_extra
from mlpcli.common.names import normalize_name
from mlpcli.model.heads import Task
from mlpcli.nn import Array
from mlpcli.tables.categories import count_categories
from mlpcli.tables.parsing.missing import is_missing
from mlpcli.tables.readers.arrays import NUMERIC_KINDS, ArrayTable
from mlpcli.tables.values import format_value, is_null

require_extra("sklearn", "mlpcli.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["MlpClassifier", "MlpRegressor"]

type SpecParameter = str | os.PathLike[str] | Mapping[str, Any] | None
type ColumnParameter = str | int | Sequence[str | int] | None
type SeedParameter = int | np.random.RandomState | None


class _MlpEstimator(BaseEstimator):  # type: ignore[misc]
    model_: Model

    def __init__(
        self,
        spec: SpecParameter = None,
        *,
        categorical: ColumnParameter = None,
        text: ColumnParameter = None,
        time: str | int | None = None,
        time_limit: float | None = None,
        threads: int | None = None,
        random_state: SeedParameter = None,
    ) -> None:
        self.spec = spec
        self.categorical = categorical
        self.text = text
        self.time = time
        self.time_limit = time_limit
        self.threads = threads
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def _column_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_.tolist()
        return [f"x{index}" for index in range(self.n_features_in_)]

    def _validate_inputs(self, X: Any, is_fit: bool) -> Any:
        """Return `X` as a frame or a matrix [rows, columns] with the columns of `fit`, in their own types."""
        if is_fit:
            self.__dict__.pop("model_", None)  # or a failed fit would leave the previous model with the new columns
        else:
            check_is_fitted(self)
        if not (isinstance(X, pl.DataFrame) or (hasattr(X, "set_axis") and X.ndim == 2)):
            X = X if hasattr(X, "column_names") else self._check_matrix(X, is_fit)
        validate_data(self, X, reset=is_fit, skip_check_array=True)
        if isinstance(X, np.ndarray):
            return X
        if hasattr(X, "set_axis"):  # a named pandas index would count as a column
            return X.set_axis(self._column_names, axis=1).reset_index(drop=True)
        frame = pl.DataFrame(X)
        return frame.rename(dict(zip(frame.columns, self._column_names, strict=True)))

    def _check_matrix(self, X: Any, is_fit: bool) -> Array:
        matrix = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=1 + is_fit, estimator=self)
        # In a list of rows that hold text, NumPy turns the numbers and NaN into text too.
        return np.array(X, object) if matrix.dtype.kind == "U" and isinstance(X, list) else matrix

    def _check_targets(self, y: Any, **options: Any) -> Array:
        if y is None:
            raise MlpError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        values = np.asarray(y)  # `check_array` would turn a nullable integer or boolean series into floats
        if values.dtype == object and any(map(is_null, values.flat)):
            raise MlpError("`y` has missing values", hint="remove their rows")
        return check_array(values, ensure_2d=False, input_name="y", estimator=self, **options)

    def _fit_model(
        self, X: Any, targets: Sequence[tuple[object, Array]], sample_weight: Any, groups: Any, task: Task
    ) -> None:
        """Train `model_` on the validated `X`. Each of `targets` is a name, if it has one, and values [rows]."""
        extra_columns: dict[str, Array] = {}

        def add_column(name: str, values: Array) -> str:
            check_consistent_length(X, values)
            while normalize_name(name) in map(normalize_name, [*self._column_names, *extra_columns]):
                name += "_"
            extra_columns[name] = values
            return name

        target_names = [add_column(name if isinstance(name, str) and name else "y", values) for name, values in targets]
        weight = None if sample_weight is None else add_column("sample_weight", _check_sample_weight(sample_weight))
        group = None if groups is None else add_column("groups", _encode_groups(groups))
        labels = targets[0][1][extra_columns[weight] > 0] if weight else targets[0][1]
        with _open_spec(self.spec, len(np.unique(labels)) if task == "classification" else len(targets)) as spec_path:
            self.model_ = train(
                _append_columns(X, self._column_names, extra_columns),
                target_names,
                spec=spec_path,
                task=task,
                # Nothing marks an unnamed column as an identifier or a row counter, so each one is an input.
                columns=() if hasattr(self, "feature_names_in_") else self._column_names,
                categorical=self._resolve_columns(self.categorical),
                text=self._resolve_columns(self.text),
                time=next(iter(self._resolve_columns(self.time)), None),
                weight=weight,
                group=group,
                time_limit=self.time_limit,
                threads=self.threads,
                seed=_derive_seed(self.random_state),
            )

    def _compute_outputs(self, X: Any) -> Array:
        X = self._validate_inputs(X, is_fit=False)
        table = ArrayTable(X, self._column_names, "X") if isinstance(X, np.ndarray) else X
        # float32 products depend on a row's position in its batch, which scikit-learn's estimators must not.
        pipeline = self.model_._pipeline
        model = Model(replace(pipeline, spec=replace(pipeline.spec, dtype="float64")))
        return np.ascontiguousarray(model.forward(table, threads=self.threads))

    def _resolve_columns(self, columns: ColumnParameter) -> list[str]:
        """Return the names of `columns`, which are names or indices."""
        names, count = self._column_names, self.n_features_in_
        listed: Any = [] if columns is None else [columns] if np.isscalar(columns) else columns
        for column in listed:
            if not isinstance(column, str) and (type(column) is bool or not isinstance(column, Integral)):
                raise MlpError("a column is given by its name or its index", found=repr(column))
            if not isinstance(column, str) and not -count <= column < count:
                raise MlpError("the column index is out of range", expected=f"0 to {count - 1}", found=str(column))
        return [column if isinstance(column, str) else names[column] for column in listed]


class MlpClassifier(ClassifierMixin, _MlpEstimator):  # type: ignore[misc]
    """A classifier that trains as `mlp train` does, on raw columns: numbers, text, dates and missing values.

    Args:
        spec: The path of a YAML spec, or its keys as a dict, whose last layer may omit `size`. By default the network
            is chosen for the table.
        categorical: The names or indices of numeric columns to read as categories.
        text: The names or indices of columns to read as free text.
        time: The name or index of the column by which the latest rows are held out.
        time_limit: The seconds within which `fit` finishes.
        threads: The most cores to use; by default all.
        random_state: Seeds every random choice. With None the spec's seed applies, so a fit is still repeatable.

    Attributes:
        model_: The trained `mlpcli.Model`, which can be saved, evaluated and explained.
        classes_: The labels [classes], in the order of the columns of `predict_proba`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on `X` [rows, columns] and the labels `y` [rows]. Rows with equal `groups` are held out together."""
        X, labels = self._validate_inputs(X, is_fit=True), column_or_1d(self._check_targets(y, dtype=None), warn=True)
        check_classification_targets(labels)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        cells = _convert_labels(self.classes_)
        self._fit_model(X, [(getattr(y, "name", None), cells[indices])], sample_weight, groups, task="classification")
        # The model orders its classes in its own way, and lacks any whose rows all have the weight 0.
        self._class_indices = list(map([*map(format_value, cells)].index, self.model_.classes))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities [rows, classes] for `X` [rows, columns]."""
        outputs = self._compute_outputs(X)
        probabilities = np.zeros((len(outputs), len(self.classes_)))
        probabilities[:, self._class_indices] = outputs / outputs.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: Any) -> Array:
        """Return the most probable of `classes_` [rows] for `X` [rows, columns]."""
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]


class MlpRegressor(RegressorMixin, _MlpEstimator):  # type: ignore[misc]
    """A regressor that trains as `mlp train` does. It has the parameters and the `model_` of `MlpClassifier`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """As `MlpClassifier.fit`, for the numbers `y` [rows] or [rows, targets]."""
        X, values = self._validate_inputs(X, is_fit=True), self._check_targets(y, dtype=np.float64)
        columns, self._target_shape = values.reshape(len(values), -1).T, values.shape[1:]
        names = getattr(y, "columns", [f"y{index}" for index in range(len(columns))])
        names = names if self._target_shape else [getattr(y, "name", None)]
        self._fit_model(X, list(zip(names, columns, strict=True)), sample_weight, groups, task="regression")
        return self

    def predict(self, X: Any) -> Array:
        """Return the predictions for `X` [rows, columns]: [rows] or [rows, targets], as `y` was."""
        return self._compute_outputs(X).reshape(-1, *self._target_shape)


def _append_columns(X: Any, names: Sequence[str], columns: Mapping[str, Array]) -> Any:
    """Return a table of `X`, whose columns have `names`, followed by `columns`."""
    if isinstance(X, np.ndarray) and X.dtype.kind not in NUMERIC_KINDS:
        rows: Iterable[Any] = zip(*X.T, *columns.values(), strict=True)
        return [dict(zip([*names, *columns], row, strict=True)) for row in rows]
    if isinstance(X, np.ndarray):
        X = pl.DataFrame(X if X.dtype in (np.float32, np.int64) else X.astype(np.float64), names, orient="row")
    return X.hstack(pl.DataFrame(columns)) if isinstance(X, pl.DataFrame) else X.join(type(X)(columns))


def _convert_labels(classes: Array) -> Array:
    """Return a cell [classes] for each label. Labels are quoted if a table would merge two or read one as missing."""
    if classes.dtype.kind in "iub":
        return classes
    names = list(map(str, classes))
    is_verbatim = all(name == name.strip() and not is_missing(name) for name in names)
    is_distinct = len(count_categories(pl.Series(names))) == len(names)
    return np.array(names if is_verbatim and is_distinct else list(map(ascii, names)))


def _check_sample_weight(sample_weight: Any) -> Array:
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.ndim != 1:
        raise MlpError("`sample_weight` has the wrong shape", expected="(rows,)", found=str(weights.shape))
    if not weights.any():
        raise MlpError("`sample_weight` is zero for every row")
    return weights


def _encode_groups(groups: Any) -> Array:
    """Number the groups, so that labels which a table would read alike stay distinct."""
    return np.unique(np.array(list(map(repr, column_or_1d(groups, input_name="groups")))), return_inverse=True)[1]


def _derive_seed(random_state: SeedParameter) -> int | None:
    if random_state is None:
        return None
    generator = check_random_state(random_state)  # also rejects a negative integer
    return int(random_state if isinstance(random_state, int | np.integer) else generator.randint(2**31 - 1))


@contextmanager
def _open_spec(spec: SpecParameter, output_count: int) -> Iterator[str | os.PathLike[str] | None]:
    """Yield the path of `spec`. A dict is written to a temporary file, its last `size` by default `output_count`."""
    if not isinstance(spec, Mapping):
        yield spec
        return
    match spec:
        case {"layers": [*hidden, {**last}]}:
            spec = {**spec, "layers": [*hidden, {"size": output_count, **last}]}
    with TemporaryDirectory() as directory:
        path = Path(directory, "spec.yaml")
        # A parameter search draws NumPy values.
        path.write_bytes(msgspec.yaml.encode(spec, enc_hook=lambda value: value.tolist()))
        yield path
