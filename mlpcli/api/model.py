"""The Python interface: `load`, `train` and `Model`."""

import logging
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from mlpcli.api.forward import compute_output_matrix, predict_table
from mlpcli.api.options import ColumnOptions, DataSource, TableKeywords, TableOptions, parse_init
from mlpcli.common.diagnostics import Diagnostic, MlpError
from mlpcli.common.parallel import limit_blas_threads
from mlpcli.formats import read_model, write_model
from mlpcli.formats.model_file import decode_pipeline, encode_pipeline
from mlpcli.model.heads import Task
from mlpcli.model.pipeline import Pipeline
from mlpcli.model.prediction import PredictionOptions
from mlpcli.model.records import RecordPredictor
from mlpcli.nn import Array
from mlpcli.nn.network import MLP
from mlpcli.tables.sources import create_matrix_table

if TYPE_CHECKING:
    from mlpcli.evaluation.evaluator import Evaluation

type Names = str | int | np.integer | Iterable[str | int]
type AnyPath = str | os.PathLike[str]

_NO_NAMES = ()
_logger = logging.getLogger("mlpcli")
_LIBRARY_PREFIXES = (f"{Path(__file__).parent.parent}{os.sep}", f"{Path(np.__file__).parent}{os.sep}")
"""A warning is attributed to the first caller outside them"""


class Model:
    """An immutable model with everything that it needs to read a table. It can be pickled, and shared by threads.

    Methods that take `data` accept a polars or pandas frame, a list of dicts or a path, with the keywords of the
    command of the same purpose: `keep`, `columns` and `drop` name columns, `strict` makes unusual cells an error,
    `threads` limits the cores, and `table_options` say how to read the table.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._records = pipeline, RecordPredictor(pipeline)

    @property
    def inputs(self) -> int | list[str]:
        """The names of the input columns, or their number."""
        inputs = self._pipeline.inputs
        return inputs if isinstance(inputs, int) else list(inputs)

    @property
    def classes(self) -> list[str]:
        return list(self._pipeline.classes)

    @property
    def networks(self) -> list[MLP]:
        """Copies of the ensemble's networks. Those of a trained model take the encoded features."""
        return deepcopy(self._pipeline.ensemble.networks)

    @property
    def scores(self) -> dict[str, float]:
        """The metrics that training measured on held-out rows."""
        training = self._pipeline.training
        return {name: score.value for name, score in training.scores.items()} if training else {}

    def forward(self, x: Any, *, strict: bool = False, threads: int | None = None) -> Array:
        """Return the outputs [rows, outputs] for a frame, or for a matrix [rows, inputs] with the inputs in order."""
        if threads is None and (outputs := self._records.forward_matrix(x)) is not None:
            return outputs
        data = x if hasattr(x, "columns") else create_matrix_table(x, self._pipeline.inputs)
        with limit_blas_threads(1):
            outputs, diagnostics = compute_output_matrix(
                self._pipeline, DataSource(data, strict=strict, threads=threads)
            )
        _emit_diagnostics(diagnostics)
        return outputs

    def predict(
        self,
        frame: Any,
        *,
        keep: Names = _NO_NAMES,
        columns: Names = _NO_NAMES,
        drop: Names = _NO_NAMES,
        row_sums: bool = True,
        as_: str | None = None,
        threshold: float | None = None,
        interval: float | None = None,
        strict: bool = False,
        threads: int | None = None,
        **table_options: Unpack[TableKeywords],
    ) -> Any:
        """Return the columns of `mlp forward`, as the same kind of object as `frame`, which may also be one dict.

        `threshold` is the probability from which the positive class is predicted, and `interval` the level of the
        columns `lower` and `upper`. Kept columns keep their types, and a pandas frame keeps its index.
        """
        options, is_record = PredictionOptions(row_sums, as_, threshold, interval), isinstance(frame, Mapping)
        data = [frame] if is_record else frame
        is_plain = type(data) is list and not table_options and keep is columns is drop is _NO_NAMES
        if not is_plain or (outcome := self._records.predict(data, options, strict)) is None:
            source = _create_source(data, keep, columns, drop, strict, threads, table_options)
            with limit_blas_threads(1):
                outcome = predict_table(self._pipeline, source, options)
        results, diagnostics = outcome
        _emit_diagnostics(diagnostics)
        return results[0] if is_record else results

    def evaluate(
        self,
        data: Any,
        target: Names = _NO_NAMES,
        *,
        task: Task | None = None,
        weight: str | None = None,
        threshold: float | None = None,
        importance: bool = False,
        plot: AnyPath | None = None,
        report: AnyPath | None = None,
        columns: Names = _NO_NAMES,
        drop: Names = _NO_NAMES,
        strict: bool = False,
        threads: int | None = None,
        **table_options: Unpack[TableKeywords],
    ) -> "Evaluation":  # noqa: UP037  (quoted, so that inspect.signature works without importing polars)
        """Score the model on `data`, as `mlp evaluate` does. `target` is by default the column of training."""
        from mlpcli.api.evaluate import EvaluationOptions, evaluate_model

        source = _create_source(data, (), columns, drop, strict, threads, table_options)
        options = EvaluationOptions(_to_names(target), task, weight, threshold, importance)
        with limit_blas_threads(1):
            evaluation = evaluate_model(self._pipeline, source, options, _to_path(plot), _to_path(report))
        _emit_diagnostics(evaluation.diagnostics)
        return evaluation

    def explain(
        self,
        data: Any,
        *,
        keep: Names = _NO_NAMES,
        class_: str | int | bool | None = None,
        plot: AnyPath | None = None,
        columns: Names = _NO_NAMES,
        drop: Names = _NO_NAMES,
        strict: bool = False,
        threads: int | None = None,
        **table_options: Unpack[TableKeywords],
    ) -> Any:
        """Return the columns of `mlp explain`, as the same kind of object as `data`, which may also be one dict."""
        from mlpcli.api.explain import explain_table

        is_record = isinstance(data, Mapping)
        source = _create_source([data] if is_record else data, keep, columns, drop, strict, threads, table_options)
        with limit_blas_threads(1):
            results, diagnostics = explain_table(self._pipeline, source, _to_name(class_), _to_path(plot))
        _emit_diagnostics(diagnostics)
        return results[0] if is_record else results

    def save(self, path: AnyPath) -> None:
        """Write the model as .safetensors, .onnx or .yaml, by the suffix of `path`."""
        write_model(self._pipeline, Path(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_model, (encode_pipeline(self._pipeline),)

    def __repr__(self) -> str:
        sizes, count = "-".join(map(str, self._pipeline.layer_sizes)), len(self._pipeline.ensemble.members)
        return f"<Model of {count} x {sizes}>" if count > 1 else f"<Model of {sizes}>"


def load(path: AnyPath, *, seed: int | None = None, init: str | None = None) -> Model:
    """Read a model file, a YAML spec or an ONNX file. `seed` and `init` override those of a spec."""
    return Model(read_model(Path(path), seed, parse_init(init) if init else None))


def train(
    data: Any,
    target: Names = _NO_NAMES,
    *,
    spec: AnyPath | None = None,
    task: Task | None = None,
    log_target: bool = False,
    columns: Names = _NO_NAMES,
    drop: Names = _NO_NAMES,
    categorical: Names = _NO_NAMES,
    text: Names = _NO_NAMES,
    group: str | None = None,
    time: str | None = None,
    split: str | None = None,
    weight: str | None = None,
    positive: str | int | bool | None = None,
    time_limit: float | None = None,
    validation: Any = None,
    seed: int | None = None,
    init: str | None = None,
    threads: int | None = None,
    plot: AnyPath | None = None,
    report: AnyPath | None = None,
    **table_options: Unpack[TableKeywords],
) -> Model:
    """Train a model to predict the column `target` of `data`, a frame, a list of dicts or a path.

    Each keyword is the option of `mlp train` with the same name. Notices go to the `mlpcli` logger, at level INFO.
    """
    from mlpcli.api.train import TrainingOptions, train_model

    options = TrainingOptions(
        target=_to_target_names(target, data),
        spec=_to_path(spec),
        task=task,
        log_target=log_target,
        columns=_to_names(columns),
        drop=_to_names(drop),
        categorical=_to_names(categorical),
        text=_to_names(text),
        group=_to_name(group),
        time=_to_name(time),
        split=split,
        weight=_to_name(weight),
        positive=_to_name(positive),
        time_limit=time_limit,
        seed=seed,
        init=parse_init(init) if init else None,
        threads=threads,
        validation=validation,
        table=TableOptions(**table_options),  # type: ignore[arg-type]
    )
    result = train_model(
        data, options, lambda one: _emit_diagnostics([one]), plot=_to_path(plot), report=_to_path(report)
    )
    return Model(result.pipeline)


def _unpickle_model(content: bytes) -> Model:
    return Model(decode_pipeline(content))


def _create_source(
    data: Any, keep: Names, columns: Names, drop: Names, strict: bool, threads: int | None, table_options: TableKeywords
) -> DataSource:
    column_options = ColumnOptions(_to_names(columns), _to_names(keep), _to_names(drop))
    return DataSource(data, TableOptions(**table_options), column_options, strict, threads)  # type: ignore[arg-type]


def _to_name(name: object) -> str | None:
    return None if name is None else str(name)


def _to_names(names: Names) -> tuple[str, ...]:
    return tuple(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else (str(names),)


def _to_target_names(target: Any, data: Any) -> tuple[str, ...]:
    is_table = not isinstance(data, str | os.PathLike) and isinstance(target, Sequence | np.ndarray)
    is_series = hasattr(target, "to_frame") and not hasattr(target, "get_loc")
    if is_series or (is_table and not isinstance(target, str) and len(target) == len(data) > 2):
        raise MlpError(
            "`target` is the name of a column of `data`, not its values",
            hint="put the values in the table, as in train(X.assign(y=y), 'y'), or use mlpcli.sklearn",
        )
    return _to_names(target)


def _to_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def _emit_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        if diagnostic.level != "notice":
            warnings.warn(diagnostic.render(), skip_file_prefixes=_LIBRARY_PREFIXES)
        elif _logger.isEnabledFor(logging.INFO):
            _logger.info(diagnostic.render())
