"""Training a model, and printing the spec that training would use."""

import time
from collections.abc import Callable, Sequence
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mlpcli.api.inputs import check_figure_paths
from mlpcli.api.options import TableOptions
from mlpcli.common.diagnostics import Diagnostic, MlpError, Option, Reporter, add_error_location
from mlpcli.common.parallel import get_worker_count
from mlpcli.common.resources import get_cpu_count
from mlpcli.evaluation.summary import summarize_columns
from mlpcli.formats import check_trained_output, write_model
from mlpcli.model.builder import override_spec
from mlpcli.model.heads import Task
from mlpcli.spec.reader import read_spec
from mlpcli.spec.schema import InitKey, Spec
from mlpcli.spec.training import TrainingSpec
from mlpcli.spec.writer import format_spec
from mlpcli.tables.sources import open_table
from mlpcli.training.dataset.dataset import Dataset
from mlpcli.training.dataset.loading import DatasetOptions, load_dataset
from mlpcli.training.dataset.validation_table import append_validation_table
from mlpcli.training.ensemble.training_data import Budget, EpochRecord
from mlpcli.training.head import check_trainable
from mlpcli.training.recipe import RECIPE_COMMENTS, create_default_spec
from mlpcli.training.trainer import TrainingResult, train_pipeline

__all__ = ["EpochRecord", "TrainingOptions", "TrainingResult", "format_recipe", "summarize_columns", "train_model"]


@dataclass(frozen=True, eq=False)
class TrainingOptions:
    """The options of `train`, by their keywords. Each one that is set overrides the spec."""

    target: Sequence[str] = ()
    spec: Path | None = None
    task: Task | None = None
    log_target: bool = False
    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    split: str | None = None
    weight: str | None = None
    positive: str | None = None
    time_limit: float | None = None
    seed: int | None = None
    init: InitKey | None = None
    threads: int | None = None
    validation: object = None
    table: TableOptions = field(default_factory=TableOptions)

    def apply_to(self, settings: TrainingSpec) -> TrainingSpec:
        """Return `settings` with these options applied."""
        if self.split not in (None, "random"):
            raise MlpError(t"invalid {Option('split')}", expected="random", found=repr(self.split))
        if self.time_limit is not None and not 0 < self.time_limit < np.inf:
            raise MlpError(t"invalid {Option('time_limit')}", expected="seconds above 0", found=str(self.time_limit))
        if self.split:
            settings = replace(settings, group=None, time=None)
        elif self.group or self.time:
            settings = replace(settings, split=None)
        names = ("log_target", "group", "time", "split", "weight", "positive", "time_limit")
        return replace(
            settings,
            target=list(self.target) or settings.target,
            categorical=[*self.categorical, *(settings.categorical or ())] or None,
            text=[*self.text, *(settings.text or ())] or None,
            **{name: value for name in names if (value := getattr(self, name))},
        )


def train_model(
    data: object,
    options: TrainingOptions,
    on_diagnostic: Reporter,
    *,
    on_epoch: Callable[[EpochRecord, int], None] = lambda record, member_count: None,
    output: Path | None = None,
    plot: Path | None = None,
    report: Path | None = None,
    start_time: float | None = None,
) -> TrainingResult:
    """Train on the table `data`, and write the model to `output`, and `plot` and the HTML `report`, where given.

    A time limit counts from `start_time`, by `time.monotonic`, or else from this call.
    """
    start_time, inputs = start_time or time.monotonic(), [data, options.spec, options.validation]
    if output:
        check_trained_output(output, inputs)
    check_figure_paths(inputs, plot=plot, report=report)
    diagnostics: list[Diagnostic] = []

    def record_diagnostic(diagnostic: Diagnostic) -> None:
        diagnostics.append(diagnostic)
        on_diagnostic(diagnostic)

    dataset, spec = _load_dataset_and_spec(data, options, record_diagnostic)
    if options.validation is not None:
        names = [*(column.name for column in dataset.inputs), *dataset.targets.names]
        with open_table(options.validation, options.table, names) as table:
            dataset = append_validation_table(dataset, table, get_worker_count(options.threads), record_diagnostic)
    deadline = spec.training.time_limit and start_time + spec.training.time_limit
    result = train_pipeline(
        dataset, spec, Budget(get_cpu_count(options.threads), deadline, on_epoch), record_diagnostic
    )
    if output:
        write_model(result.pipeline, output)
    if plot:
        from mlpcli.reports.curves import plot_learning_curves

        plot_learning_curves(result, plot)
    if report:
        from mlpcli.reports.page import write_training_report

        write_training_report(result, diagnostics, report, get_worker_count(options.threads))
    return result


def format_recipe(data: object, options: TrainingOptions, on_diagnostic: Reporter) -> str:
    """Return the commented spec that `train_model` would use for the table `data`."""
    _, spec = _load_dataset_and_spec(data, options, on_diagnostic)
    heading = "# What `mlp train` uses for this table. Change it, then run: mlp train SPEC DATA\n"
    return heading + format_spec(spec, RECIPE_COMMENTS)


def _load_dataset_and_spec(data: object, options: TrainingOptions, on_diagnostic: Reporter) -> tuple[Dataset, Spec]:
    spec = read_spec(options.spec) if options.spec else None
    if spec:
        with add_error_location(str(options.spec)):
            check_trainable(spec)
    settings = options.apply_to(spec.training if spec else TrainingSpec())
    dataset_options = DatasetOptions(settings, spec, options.task, options.drop, options.columns)
    with open_table(data, options.table, dataset_options.expected_names) as table:
        dataset = load_dataset(table, dataset_options, get_worker_count(options.threads), on_diagnostic)
    spec = replace(spec, training=dataset.settings) if spec else create_default_spec(dataset)
    return dataset, override_spec(spec, options.seed, options.init)
