"""Constants and functions shared by several test modules."""

import io
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import mlpcli

ROOT = Path(__file__).resolve().parent.parent
CONFIGS = ROOT / "configs"
COMMAND = [sys.executable, "-m", "mlpcli"]


class CommandOutput(NamedTuple):
    stdout: str
    stderr: str

    @property
    def frame(self):
        return pl.read_csv(io.StringIO(self.stdout))

    @property
    def json(self):
        return json.loads(self.stdout)


def create_onnx_session(path):
    """Open `path` in onnxruntime, or skip the test where that library cannot be installed."""
    onnxruntime = pytest.importorskip("onnxruntime", reason="onnxruntime has no build for this version of Python")
    return onnxruntime.InferenceSession(str(path))


def assert_cells_equal(actual, expected):
    """`expected` is a polars series. Floats may differ by as much as they do between processors."""
    if expected.dtype.is_float():
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    else:
        assert actual == expected.to_list()


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def make_identity_spec(width):
    """Return a spec whose outputs equal its inputs, so that they show what was read."""
    return f"inputs: {width}\nlayers: [{{size: {width}, weights: {np.eye(width).tolist()}}}]\n"


def make_mixed_table(row_count, seed=0, noise=0.3):
    """Return numeric, categorical, date and noise columns, with the targets `kind` and `price`."""
    rng = np.random.default_rng(seed)
    length, width = rng.normal(size=(2, row_count))
    finish = rng.choice(["matt", "gloss", "NA"], row_count)
    day = np.datetime64("2024-01-01") + rng.integers(0, 700, row_count).astype("timedelta64[D]")
    level = 2 * length - np.abs(width) + 1.5 * (finish == "gloss") + noise * rng.normal(size=row_count)
    return pl.DataFrame(
        {
            "length": length,
            "width": pl.Series(np.where(rng.random(row_count) < 0.05, np.nan, width), nan_to_null=True),
            "finish": finish,
            "day": day.astype(str),
            "noise": rng.normal(size=row_count),
            "kind": np.array(["ash", "elm", "oak"])[np.digitize(level, [-1.2, 0.8])],
            "price": 1000 + 50 * level,
        }
    )


def train_small_model(data, target, last_layer="{size: 1}", training="{epochs: 40, learning_rate: 0.01}", **options):
    """Train one small network, for tests that do not depend on the default recipe."""
    with tempfile.TemporaryDirectory() as directory:
        spec = Path(directory) / "net.yaml"
        spec.write_text(f"layers: [{{size: 16, activation: relu}}, {last_layer}]\ntraining: {training}")
        return mlpcli.train(data, target, spec=spec, threads=1, **options)
