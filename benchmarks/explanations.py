"""python -m benchmarks.explanations [FILE:TARGET ...]: explanations beside exact Shapley values and shap's estimate.

Each table has at most ten input columns. Two synthetic tables and configs/flats.csv are always included. Then
`explain` and `evaluate --importance` are timed on 30 and 300 columns. Times are CPU seconds on one thread.
"""

import math
import sys
import time
import warnings
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
import polars as pl
import shap
from threadpoolctl import threadpool_limits

import mlpcli
from benchmarks.timing import print_header, print_row
from mlpcli.api.inputs import open_source
from mlpcli.api.options import DataSource
from mlpcli.api.train import TrainingOptions, train_model
from mlpcli.model.batch_reader import BatchReader, InferenceOptions

MAX_TRAINING_ROWS = 1_000
COMPARED_ROWS = 20
TIMED_ROWS = 1_000
SHAP_BACKGROUND_ROWS = 100  # its default, as are its 500 evaluations of each


def make_interaction_table(is_classification):
    """Correlated numbers, two categories, a noise column, and products of two and three columns."""
    rng, row_count = np.random.default_rng(0), MAX_TRAINING_ROWS
    x = rng.normal(size=(6, row_count))
    x[1] = 0.8 * x[0] + 0.6 * x[1]
    region = rng.choice(list("abcde"), row_count, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    plan = rng.choice(["basic", "plus"], row_count)
    y = (
        x[0]
        + 2 * x[1] * x[2]
        + 3 * (region == "c") * x[3]
        + 2 * (plan == "plus") * (x[4] > 0) * x[0]
        + 2 * (region == "e")
    )
    y += rng.normal(0, 0.5, row_count)
    target = np.where(y > np.quantile(y, 0.8), "yes", "no") if is_classification else y
    return pl.DataFrame(
        {f"x{index}": column for index, column in enumerate(x)} | {"region": region, "plan": plan, "y": target}
    )


def measure_cpu_time(function, *arguments, **keywords):
    start = time.process_time()
    result = function(*arguments, **keywords)
    return result, time.process_time() - start


def create_index_function(pipeline, frame):
    """Return the last output as a function of a matrix that gives, for each cell, the row of `frame` to take it from.

    The cells are parsed here once, so shap is timed on the model alone.
    """
    with open_source(pipeline, DataSource(frame)) as table:
        compact = np.vstack(list(BatchReader(pipeline, table, InferenceOptions()).map_batches(lambda one: one.compact)))
    widths = [column.width for column in pipeline.encoder.columns]

    def compute_output(indices):
        mixed = np.take_along_axis(compact, indices.astype(np.intp).repeat(widths, axis=1), axis=0)
        return pipeline.compute_outputs(mixed)[:, -1].astype(np.float64)

    return compute_output


def compute_exact_values(function, row_index, background_indices, column_count):
    """Return the interventional Shapley values [columns] of one row, from all subsets of the columns."""
    masks = (np.arange(2**column_count)[:, None] >> np.arange(column_count) & 1).astype(bool)
    mixed = np.where(masks[:, None], row_index, background_indices[:, None]).reshape(-1, column_count)
    values = function(mixed).reshape(len(masks), -1).mean(axis=1)
    weights = np.array([*(1 / (column_count * math.comb(column_count - 1, size)) for size in range(column_count)), 0])
    sizes = masks.sum(axis=1)
    return values @ np.where(masks, weights[sizes - 1, None], -weights[sizes, None])


def compute_mean_correlation(estimates, exact):
    return fmean(np.corrcoef(estimate, row)[0, 1] for estimate, row in zip(estimates, exact, strict=True))


def compare_methods(name, frame, target):
    """Print a row of the table, and return both correlations and the ratio of the times."""
    frame = frame.sample(min(len(frame), MAX_TRAINING_ROWS), shuffle=True, seed=0)
    options = TrainingOptions(target=[target], split="random", threads=1)
    pipeline = train_model(frame[COMPARED_ROWS:], options, lambda diagnostic: None).pipeline
    model = mlpcli.Model(pipeline)
    column_count, class_name = len(model.inputs), model.classes[-1] if model.classes else None
    function = create_index_function(pipeline, frame)
    background = np.arange(COMPARED_ROWS, len(frame))
    exact = [compute_exact_values(function, row, background, column_count) for row in range(COMPARED_ROWS)]

    rows = frame[np.arange(TIMED_ROWS) % len(frame)]
    explained, seconds = measure_cpu_time(model.explain, rows, class_=class_name, threads=1)
    ours = explained.select(f"contribution_{column}" for column in model.inputs).to_numpy()[:COMPARED_ROWS]

    indices = np.repeat(np.arange(len(frame), dtype=float)[:, None], column_count, axis=1)
    explainer = shap.PermutationExplainer(function, indices[-SHAP_BACKGROUND_ROWS:], seed=0)
    explainer(indices[:1], silent=True)  # compiles its kernels
    theirs, shap_seconds = measure_cpu_time(explainer, indices[:COMPARED_ROWS], silent=True)

    correlations = [compute_mean_correlation(estimates, exact) for estimates in (ours, theirs.values)]
    milliseconds = 1e3 * seconds / TIMED_ROWS, 1e3 * shap_seconds / COMPARED_ROWS
    ratio = milliseconds[1] / milliseconds[0]
    print_row(
        name,
        column_count,
        *(f"{value:.3f}" for value in correlations),
        *(f"{value:.2f}" for value in milliseconds),
        f"{ratio:.0f}x",
    )
    return *correlations, ratio


def time_wide_table(column_count):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2 * TIMED_ROWS, column_count))
    frame = pl.DataFrame(x).with_columns(y=x @ rng.normal(size=column_count) + rng.normal(size=len(x)))
    model, rows = mlpcli.train(frame[TIMED_ROWS:], "y", threads=1), frame[:TIMED_ROWS]
    importance_seconds = measure_cpu_time(model.evaluate, rows, importance=True, threads=1)[1]
    explain_seconds = measure_cpu_time(model.explain, rows, threads=1)[1]
    print_row(len(model.inputs), f"{importance_seconds:.2f}", f"{explain_seconds:.2f}")


def main(arguments):
    tables = {
        "interactions": (make_interaction_table(False), "y"),
        "interactions, two classes": (make_interaction_table(True), "y"),
        "flats": (pl.read_csv(Path(__file__).parent.parent / "configs" / "flats.csv"), "rent"),
    }
    for path, _, target in (argument.rpartition(":") for argument in arguments):
        tables[Path(path).name.partition(".")[0]] = pl.read_csv(path, infer_schema_length=None), target
    print_header(
        "Table", "Columns", "Correlation, mlp", "Correlation, shap", "ms a row, mlp", "ms a row, shap", "Speed"
    )
    ours, theirs, ratios = zip(*(compare_methods(name, *table) for name, table in tables.items()), strict=True)
    print_row("mean", "", f"{fmean(ours):.3f}", f"{fmean(theirs):.3f}", "", "", f"{geometric_mean(ratios):.0f}x")
    print()
    print_header("Columns", "`evaluate --importance`, s", "`explain`, s")
    for column_count in (30, 300):
        time_wide_table(column_count)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main(sys.argv[1:])
