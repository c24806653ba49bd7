"""python -m benchmarks.intervals DIRECTORY: prediction intervals, beside MAPIE's split conformal ones around CatBoost.

DIRECTORY is as described in benchmarks/accuracy.py, and its regression tables are used. Every fifth row is held out.
MAPIE calibrates on a fifth of the training rows. The interval score is Winkler's, so lower is better.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from mapie.regression import SplitConformalRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

import mlpcli
from benchmarks.timing import WORK_DIRECTORY, print_header, print_row

LEVELS = [0.8, 0.9, 0.95]


def compute_mlp_bounds(train, test, target):
    model = mlpcli.train(train, target, task="regression", threads=1)
    return np.stack([model.predict(test, interval=level)[["lower", "upper"]] for level in LEVELS], axis=2)


def compute_mapie_bounds(train, test, target):
    text = list(test.select_dtypes(exclude=["number", "bool"]))
    filled = dict.fromkeys(text, "")
    x, x_calibration, y, y_calibration = train_test_split(
        train.drop(columns=target).fillna(filled), train[target], test_size=0.2, random_state=0
    )
    model = CatBoostRegressor(cat_features=text, verbose=False, allow_writing_files=False, thread_count=1).fit(x, y)
    # MAPIE probes a model with a row of zeros, which CatBoost refuses for categories. So it gets the predictions.
    conformal = SplitConformalRegressor(LinearRegression().fit([[0], [1]], [0, 1]), LEVELS, prefit=True)
    conformal.conformalize(model.predict(x_calibration)[:, None], y_calibration)
    return conformal.predict_interval(model.predict(test.fillna(filled))[:, None])[1]


def score_bounds(y_true, bounds):
    """Return the coverage and the interval score at each level, for `bounds` [rows, 2, levels]."""
    lower, upper, y_true = bounds[:, 0], bounds[:, 1], y_true[:, None]
    excess = (lower - y_true).clip(0) + (y_true - upper).clip(0)
    return (excess == 0).mean(axis=0), (upper - lower + 2 / (1 - np.array(LEVELS)) * excess).mean(axis=0)


def measure_table(path, target):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    is_test = np.arange(len(table)) % 5 == 4
    job = table[~is_test], table[is_test].drop(columns=target), target
    if not (cache := WORK_DIRECTORY / f"mapie-{path.name}.npy").exists():
        np.save(cache, compute_mapie_bounds(*job))
    y_true = table[target].to_numpy()[is_test]
    (coverage, score), (peer_coverage, peer_score) = (
        score_bounds(y_true, bounds) for bounds in (compute_mlp_bounds(*job), np.load(cache))
    )
    return coverage, peer_coverage, score / peer_score


def format_values(values):
    return " / ".join(f"{value:.3f}" for value in values)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    WORK_DIRECTORY.mkdir(exist_ok=True)
    directory, results = Path(sys.argv[1]), []
    print_header("table", f"coverage at {LEVELS}", "MAPIE's", "interval score over MAPIE's")
    for name, entry in json.loads((directory / "index.json").read_text()).items():
        if entry["task"] == "regression":
            results.append(measure_table(directory / f"{name}.csv.gz", entry["target"]))
            print_row(name, *map(format_values, results[-1]))
    coverages, peer_coverages, ratios = np.transpose(results, (1, 0, 2))
    print_row("mean", *map(format_values, (coverages.mean(0), peer_coverages.mean(0), np.exp(np.log(ratios).mean(0)))))
    print_row(
        "mean distance from the level",
        *(format_values(np.abs(one - LEVELS).mean(0)) for one in (coverages, peer_coverages)),
        "",
    )
