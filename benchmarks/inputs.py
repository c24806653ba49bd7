"""Seeded tables and models, cached in the work directory. Each function returns a file's name."""

import gzip
import json
from functools import wraps

import numpy as np
import polars as pl

import mlpcli
from benchmarks.timing import WORK_DIRECTORY


def cache_file(write):
    """Turn `write(path, *arguments)` into a function of `arguments`, the last of which ends the file's name."""

    @wraps(write)
    def get_name(*arguments):
        path = WORK_DIRECTORY / "-".join(map(str, [write.__name__.removeprefix("create_"), *arguments]))
        if not path.exists():
            WORK_DIRECTORY.mkdir(exist_ok=True)
            write(temporary := path.with_name(f"partial-{path.name}"), *arguments)
            temporary.rename(path)
        return path.name

    return get_name


def make_numeric_frame(row_count, width):
    values = np.random.default_rng(row_count + width).standard_normal((width, row_count)).round(6)
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(values)})


@cache_file
def create_numeric_table(path, row_count, width, suffix):
    frame = make_numeric_frame(row_count, width)
    writers = {
        ".csv": frame.write_csv,
        ".tsv": lambda path: frame.write_csv(path, separator="\t"),
        ".csv.gz": lambda path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 6)),
        ".parquet": lambda path: frame.cast(pl.Float32).write_parquet(path),
        ".npy": lambda path: np.save(path, frame.cast(pl.Float32).to_numpy(order="c")),
    }
    writers[suffix](path)


@cache_file
def create_labeled_table(path, row_count, width, suffix):
    """Five classes, from a random network."""
    frame = make_numeric_frame(row_count, width)
    teacher = mlpcli.MLP([mlpcli.DenseLayer(width, 16, "tanh", seed=0), mlpcli.DenseLayer(16, 5, seed=1)])
    frame.with_columns(label=teacher.forward(frame.to_numpy()).argmax(axis=1)).write_csv(path)


@cache_file
def create_mixed_table(path, row_count, suffix):
    """Ten numeric columns, five categorical columns, and two classes that depend on both."""
    rng, frame = np.random.default_rng(row_count), make_numeric_frame(row_count, 10)
    level = np.sin(2 * frame["x0"].to_numpy()) + (frame["x1"] * frame["x2"]).to_numpy() + rng.normal(0, 0.5, row_count)
    for index, count in enumerate([2, 4, 8, 16, 40]):
        codes = rng.integers(0, count, row_count)
        frame = frame.with_columns(pl.Series(f"t{index}", [f"kind {code}" for code in range(count)]).gather(codes))
        level += np.sin(3 * codes) / 2
    frame.with_columns(label=np.where(level > 0, "yes", "no")).write_csv(path)


@cache_file
def create_network(path, sizes, activation, norm, dtype, suffix):
    """`sizes` is as in 32-64-10. Several outputs end in softmax."""
    input_count, *hidden, output_count = map(int, sizes.split("-"))
    hidden_keys = {"activation": activation} | ({"norm": norm} if norm else {})
    layers = [{"size": size, "bias": [0.01] * size, **hidden_keys} for size in hidden]
    layers.append({"size": output_count, "activation": "softmax" if output_count > 1 else "linear"})
    (WORK_DIRECTORY / "spec.yaml").write_text(json.dumps({"inputs": input_count, "layers": layers, "dtype": dtype}))
    mlpcli.load(WORK_DIRECTORY / "spec.yaml").save(path)


def create_model_pair(sizes, activation="relu", norm=None, dtype="float32"):
    """Return the same network as our file and as ONNX."""
    return [create_network(sizes, activation, norm, dtype, suffix) for suffix in (".safetensors", ".onnx")]
