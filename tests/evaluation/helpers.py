"""Small trained models that the tests of evaluation and of reports share, each trained at most once."""

from copy import replace
from functools import cache

import numpy as np
import polars as pl

from mlpcli.api.train import TrainingOptions, train_model
from mlpcli.model.ensemble import Ensemble, replace_input_matrices
from tests.helpers import make_mixed_table


def make_table(target, row_count=400, seed=0):
    """Return the inputs of `make_mixed_table` with one target: `price`, `kind`, or `status`, which is rarely `bad`."""
    frame = make_mixed_table(row_count, seed, noise=0.8)
    frame = frame.with_columns(status=pl.when(pl.col("price") > 1080).then(pl.lit("bad")).otherwise(pl.lit("good")))
    return frame.select("length", "width", "finish", "day", "noise", target)


@cache
def get_training_result(target):
    return train_model(make_table(target), TrainingOptions(target=[target], threads=1), lambda diagnostic: None)


def get_pipeline(target):
    return get_training_result(target).pipeline


def disconnect_column(pipeline, name):
    """Return `pipeline` with zero weights for the features of the column `name`."""
    is_other = pipeline.encoder.feature_columns != pipeline.inputs.index(name)
    members = [
        replace_input_matrices(one, lambda matrix: matrix * is_other[:, None]) for one in pipeline.ensemble.members
    ]
    return replace(pipeline, ensemble=Ensemble(tuple(members)))


def encode_rows(pipeline, frame):
    """Return the compact form of a result of `make_table`."""
    frame = frame.with_columns(pl.col("day").str.to_date().dt.epoch("s").cast(pl.Float64))
    columns = [frame[name] for name in pipeline.inputs]
    return pipeline.encoder.transform([one if one.dtype == pl.String else np.array(one) for one in columns]).compact
