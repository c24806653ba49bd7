"""Training data for tests of the ensemble, built without reading a table."""

from itertools import pairwise, starmap

import numpy as np

from mlpcli.encoders.expansion import FeatureEntry, FeatureExpansion
from mlpcli.encoders.features import BinFeature, ValueFeature
from mlpcli.model.heads import ClassificationHead, RegressionHead
from mlpcli.spec.reader import parse_spec
from mlpcli.training.dataset.splits import Fold
from mlpcli.training.ensemble.training_data import TrainingData

HIDDEN_LAYERS = "{size: 16, activation: hardswish}, {size: 16, activation: hardswish}"


def make_data(x, y, training="{}", hidden=HIDDEN_LAYERS, features=None, weights=None, dtype="float32"):
    """Return the data for the columns of `x`. An integer `y` holds classes. `features` are those of each column."""
    if y.dtype.kind == "i":
        classes = tuple(f"c{index}" for index in range(y.max() + 1))
        last, head = f"{{size: {len(classes)}, activation: softmax}}", ClassificationHead(classes, "text", 1)
        extra = f"classes: {list(classes)}"
    else:
        y, last, head, extra = y.reshape(-1, 1), "{size: 1}", RegressionHead(("y",), (0.0,), (1.0,)), ""
    spec = parse_spec(f"layers: [{hidden}, {last}]\ntraining: {training}\ndtype: {dtype}\n{extra}", "test")
    if features is None:
        edges = np.linspace(-2, 2, spec.training.bins + 1).tolist()
        features = [[ValueFeature(), *starmap(BinFeature, pairwise(edges))]] * x.shape[1]
    entries = [FeatureEntry(one, index, index) for index, column in enumerate(features) for one in column]
    return TrainingData(spec, FeatureExpansion(entries), head, x.astype(np.float32), y, weights)


def make_folds(row_count, fold_count=1):
    """Return folds that each hold out another quarter of the rows."""
    rows = np.arange(row_count)
    validations = [rows[index::4] for index in range(fold_count)]
    return [Fold(np.setdiff1d(rows, one), one, np.arange(len(one)) % 2 == 0) for one in validations]


def compute_outputs(ensemble, data, x):
    features = data.expansion.expand(x.astype(np.float32)).astype(data.spec.dtype)
    return ensemble.average(ensemble.project(features), data.head.convert_member_outputs)


def make_regression(row_count, seed=0, noise=0.3):
    """Return four columns, of which the last two are irrelevant, and a target."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, 4))
    return x, 0.5 * x[:, 0] + np.abs(x[:, 1]) - 0.8 + noise * rng.normal(size=row_count)
