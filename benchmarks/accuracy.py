"""python -m benchmarks.accuracy DIRECTORY: `mlp train` with no spec, beside the defaults of other libraries.

DIRECTORY holds tables as NAME.csv.gz, and an index.json such as {"NAME": {"target": "price", "task": "regression"}}.
Every fifth row is held out. The peers' predictions and times are cached between runs.
"""

import argparse
import hashlib
import json
import os
import pickle
import shlex
import time
import warnings
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.timing import MLP, WORK_DIRECTORY, print_header, print_row, run_command

CALIBRATION_BINS = 10


class Result(NamedTuple):
    predictions: pd.DataFrame
    """A column `prediction`, or a column `p_CLASS` for each class"""
    seconds: float
    cpu_seconds: float


def create_catboost(x, is_regression):
    from catboost import CatBoostClassifier, CatBoostRegressor

    categorical, model_class = get_text_columns(x), CatBoostRegressor if is_regression else CatBoostClassifier
    model = model_class(cat_features=categorical, silent=True, allow_writing_files=False)
    return model, x.fillna(dict.fromkeys(categorical, ""))


def create_lightgbm(x, is_regression):
    from lightgbm import LGBMClassifier, LGBMRegressor

    model = (LGBMRegressor if is_regression else LGBMClassifier)(verbose=-1)
    return model, x.astype(dict.fromkeys(get_text_columns(x), "category"))


def create_sklearn_mlp(x, is_regression):
    from sklearn import compose, impute, neural_network, pipeline, preprocessing

    network = (neural_network.MLPRegressor if is_regression else neural_network.MLPClassifier)(random_state=0)
    if is_regression:
        network = compose.TransformedTargetRegressor(network, transformer=preprocessing.StandardScaler())
    encoder = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), get_text_columns(x)),
        remainder=pipeline.make_pipeline(impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()),
    )
    return pipeline.make_pipeline(encoder, network), x


PEERS = {"catboost": create_catboost, "lightgbm": create_lightgbm, "sklearn": create_sklearn_mlp}


def get_text_columns(x):
    return list(x.select_dtypes(exclude=["number", "bool"]))


def get_cpu_seconds():
    return sum(os.times()[:4])


def get_cache_path(peer, path):
    return WORK_DIRECTORY / f"accuracy-{peer}-{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}.pickle"


class Table:
    def __init__(self, path, target, task):
        self.path, self.target, self.task, self.is_regression = path, target, task, task == "regression"
        dtypes = {target: float if self.is_regression else str}
        self.frame = pd.read_csv(path, dtype=dtypes, keep_default_na=False, na_values=[""])
        self.is_test = self.frame.index % 5 == 4
        y = self.frame[target][self.is_test].reset_index(drop=True)
        self.y_true = y.to_frame("prediction") if self.is_regression else pd.get_dummies(y, "p", dtype=float)

    def run_mlp(self, *arguments):
        """Time the two whole commands, `train` with `arguments` and `forward`."""
        prefix = f"accuracy-{os.getpid()}"
        self.frame[~self.is_test].to_csv(WORK_DIRECTORY / f"{prefix}-train.csv", index=False)
        self.frame[self.is_test].drop(columns=self.target).to_csv(WORK_DIRECTORY / f"{prefix}-test.csv", index=False)
        options, cpu_start = shlex.join(["--target", self.target, "--task", self.task, *arguments]), get_cpu_seconds()
        timing = run_command(
            f"{MLP} train {prefix}-train.csv {options} -o {prefix}.safetensors"
            f" && {MLP} forward {prefix}.safetensors {prefix}-test.csv -o {prefix}-output.csv"
        )
        cpu_seconds, output = get_cpu_seconds() - cpu_start, pd.read_csv(WORK_DIRECTORY / f"{prefix}-output.csv")
        return Result(output.filter(regex="^prediction$" if self.is_regression else "^p_"), timing.seconds, cpu_seconds)

    def run_peer(self, peer):
        """Time `fit` and `predict` alone."""
        if not (cache_path := get_cache_path(peer, self.path)).exists():
            x = self.frame.drop(columns=self.target)
            model, x = PEERS[peer](x.set_axis([f"x{index}" for index in range(x.shape[1])], axis=1), self.is_regression)
            start, cpu_start = time.perf_counter(), get_cpu_seconds()
            model.fit(x[~self.is_test], self.frame[self.target][~self.is_test])
            values = (model.predict if self.is_regression else model.predict_proba)(x[self.is_test])
            times = time.perf_counter() - start, get_cpu_seconds() - cpu_start
            names = ["prediction"] if self.is_regression else [f"p_{label}" for label in model.classes_]
            cache_path.write_bytes(pickle.dumps((pd.DataFrame(values, columns=names), *times)))
        return Result(*pickle.loads(cache_path.read_bytes()))

    def compute_error(self, result):
        """Return the RMSE, or for classes the root of the Brier score."""
        return np.sqrt(self.y_true.sub(result.predictions, fill_value=0).pow(2).sum(axis=1).mean())

    def compute_calibration(self, result):
        """Return the log loss, and the mean gap between confidence and accuracy in bins of equal size."""
        y_true, p = (frame.to_numpy() for frame in self.y_true.align(result.predictions, fill_value=0))
        # Two classes are binned by the second one's probability, and more by that of the predicted class.
        rows, classes = np.arange(len(p)), p.argmax(axis=1) if p.shape[1] > 2 else 1
        gaps = (p - y_true)[rows, classes][p[rows, classes].argsort()]
        calibration_error = sum(abs(part.sum()) for part in np.array_split(gaps, CALIBRATION_BINS)) / len(p)
        return -np.log((p * y_true).sum(axis=1).clip(1e-15)).mean(), calibration_error


def compare_with_peers(tables, peers):
    """Print the ratios of the errors, the times beside the first peer's, and the calibration beside that peer's."""
    times = [f"{name}, {kind}" for kind in ("wall", "CPU") for name in ("mlp", peers[0])]
    print_header("table", "rows", "error", *(f"over {peer}" for peer in peers), *times)
    rows, calibrations = [], {}

    def format_cells(values):
        return [*(f"{one:.3f}" for one in values[: len(peers)]), *(f"{one:.1f} s" for one in values[len(peers) :])]

    for name, table in tables:
        result, others = table.run_mlp(), [table.run_peer(peer) for peer in peers]
        error, pair = table.compute_error(result), (result, others[0])
        ratios = [error / table.compute_error(other) for other in others]
        rows.append([*ratios, *(one.seconds for one in pair), *(one.cpu_seconds for one in pair)])
        print_row(name, f"{len(table.frame):,}", f"{error:.5g}", *format_cells(rows[-1]))
        if not table.is_regression:
            calibrations[name] = np.transpose([table.compute_calibration(one) for one in pair]).ravel()
    print_row("geometric mean", "", "", *format_cells([geometric_mean(column) for column in zip(*rows, strict=True)]))

    if calibrations:
        print()
        print_header("table", "log loss", f"{peers[0]}'s", "calibration error", f"{peers[0]}'s")
        calibrations["mean"] = [fmean(column) for column in zip(*calibrations.values(), strict=True)]
        for name, values in calibrations.items():
            print_row(name, *(f"{value:.4f}" for value in values))


def measure_time_limit(tables, factor):
    """Print the error with a time limit of `factor` times the default's time, over the default's error."""
    print_header("table", "default", "time limit", "time taken", "error over the default's")
    ratios = []
    for name, table in tables:
        default = table.run_mlp()
        longer = table.run_mlp("--time-limit", f"{factor * default.seconds:.1f}")
        ratios.append(table.compute_error(longer) / table.compute_error(default))
        times = default.seconds, factor * default.seconds, longer.seconds
        print_row(name, *(f"{seconds:.1f} s" for seconds in times), f"{ratios[-1]:.3f}")
    print_row("geometric mean", "", "", "", f"{geometric_mean(ratios):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", help="the names of the tables to run")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["catboost", "lightgbm"])
    parser.add_argument(
        "--time-factor", type=float, help="compare the default with a time limit this many times as long"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    WORK_DIRECTORY.mkdir(exist_ok=True)
    tables = (
        (name, Table(options.directory / f"{name}.csv.gz", entry["target"], entry["task"]))
        for name, entry in json.loads((options.directory / "index.json").read_text()).items()
        if not options.only or name in options.only
    )
    if options.time_factor:
        measure_time_limit(tables, options.time_factor)
    else:
        compare_with_peers(tables, options.peers)


if __name__ == "__main__":
    main()
