"""NETWORK ONNX DATA ENSEMBLE CATBOOST: times calls from Python, with the model and the rows already in memory."""

import pickle
import sys
import timeit
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl

import mlpcli


def compare_calls(name, *calls):
    seconds = []
    for call in calls:
        count = timeit.Timer(call).autorange()[0]
        seconds.append(min(timeit.repeat(call, number=count, repeat=3)) / count)
    timing, peer_timing = (f"{value * 1000:,.{3 if value < 0.01 else 0}f} ms" for value in seconds)
    print(f"| {name} | {timing} | {peer_timing} | {seconds[1] / seconds[0]:.2f}x |", flush=True)


def compare_all_calls(row_count):
    x = np.random.default_rng(0).standard_normal((row_count, 32), np.float32)
    frame, rows, size = pl.DataFrame(x), table[:row_count], f"{row_count:,} row{'s' * (row_count > 1)}"
    compare_calls(
        f"`forward`, {size}; onnxruntime", lambda: network.forward(x), lambda: session.run(None, {"input": x})
    )
    compare_calls(
        f"`predict`, polars, {size}; onnxruntime",
        lambda: network.predict(frame, row_sums=False),
        lambda: pl.DataFrame(session.run(None, {"input": frame.to_numpy(order="c")})[0]),
    )
    compare_calls(
        f"a trained model, pandas, {size}; CatBoost", lambda: ensemble.predict(rows), lambda: trees.predict_proba(rows)
    )


network, session = mlpcli.load(sys.argv[1]), onnxruntime.InferenceSession(sys.argv[2])
table, ensemble = pd.read_csv(sys.argv[3]).drop(columns="label"), mlpcli.load(sys.argv[4])
trees, _ = pickle.loads(Path(sys.argv[5]).read_bytes())
print("| job | mlp | peer | speed |\n|---|---|---|---|")
compare_all_calls(1)
compare_all_calls(1_000_000)
