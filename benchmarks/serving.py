"""python -m benchmarks.serving DIRECTORY [TABLE ...]: one record from Python and over HTTP, beside CatBoost.

DIRECTORY is laid out as for benchmarks/accuracy.py. Both models have their defaults, and are cached between runs.
CatBoost gets a plain list and one thread. Each server is one process, and gets one request at a time on a kept
connection from a minimal client. The two sides alternate in short rounds over the same records, and a figure is the
median call of the side's fastest round, which is the round least disturbed by other processes.
"""

import argparse
import json
import os
import pickle
import re
import socket
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, median

import polars as pl
from catboost import CatBoostClassifier, CatBoostRegressor

import mlpcli
from benchmarks.inputs import cache_file
from benchmarks.timing import SOURCE_DIRECTORY, WORK_DIRECTORY, print_header, print_row

RECORD_COUNT, ROUND_COUNT, START_TIMEOUT_SECONDS = 100, 30, 120


def train_models(name, table, target, task):
    """Return the paths of the trained mlp and CatBoost models."""

    @cache_file
    def create_served_mlp(path, _):
        mlpcli.train(table, target, task=task).save(path)

    @cache_file
    def create_served_catboost(path, _):
        x = table.drop(target).with_columns(pl.col(pl.String).fill_null(""))
        estimator = CatBoostClassifier if task == "classification" else CatBoostRegressor
        model = estimator(cat_features=x.select(pl.col(pl.String)).columns, verbose=False, allow_writing_files=False)
        path.write_bytes(pickle.dumps(model.fit(x.to_pandas(), table[target].to_numpy())))

    names = create_served_mlp(f"{name}.safetensors"), create_served_catboost(f"{name}.pickle")
    return [WORK_DIRECTORY / name for name in names]


def compare_calls(*sides):
    """Each side is a function and its arguments. Return the microseconds of a call for each."""

    def time_round(function, arguments):
        durations = []
        for argument in arguments:
            start = time.perf_counter()
            function(argument)
            durations.append(time.perf_counter() - start)
        return median(durations) * 1e6

    return list(map(min, zip(*([time_round(*side) for side in sides] for _ in range(ROUND_COUNT)), strict=True)))


@contextmanager
def connect_to_server(*arguments):
    """Run Python with `arguments` and a free port, and yield a function that sends it a request."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
    with subprocess.Popen([sys.executable, *arguments, str(address[1])]) as process:
        try:
            with wait_for_connection(address) as connection:
                yield lambda request: send_request(connection, request)
        finally:
            process.terminate()


def wait_for_connection(address):
    for _ in range(10 * START_TIMEOUT_SECONDS):
        try:
            return socket.create_connection(address)
        except ConnectionRefusedError:
            time.sleep(0.1)
    raise TimeoutError("the server did not start")


def format_request(record):
    body = json.dumps(record).encode()
    head = b"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


def send_request(connection, request):
    connection.sendall(request)
    head, _, body = connection.recv(1 << 16).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head + body
    if remaining := int(re.search(rb"content-length: (\d+)", head)[1]) - len(body):
        connection.recv(remaining, socket.MSG_WAITALL)


def measure_table(name, table, target, task):
    """Yield the name of each job with the microseconds of mlp and of the peer."""
    model_path, peer_path = train_models(name, table, target, task)
    model, peer = mlpcli.load(model_path), pickle.loads(peer_path.read_bytes())
    predict_list = peer.predict_proba if task == "classification" else peer.predict
    x = table.drop(target).drop_nulls().sample(RECORD_COUNT, seed=0)
    numbers, texts = ([key for key in model.inputs if x[key].dtype.is_numeric() == flag] for flag in (True, False))
    records = x.to_dicts()
    jobs = {"one record": records}
    if numbers:
        jobs["with a missing cell"] = [record | {numbers[0]: float("nan")} for record in records]
    if texts:
        jobs["with an unknown category"] = [record | {texts[0]: f"new {index}"} for index, record in enumerate(records)]
    for job, rows in jobs.items():
        lists = [list(row.values()) for row in rows]
        yield job, *compare_calls((model.predict, rows), (lambda row: predict_list(row, thread_count=1), lists))
    requests = list(map(format_request, records))
    with (
        connect_to_server("-m", "mlpcli", "serve", model_path, "--quiet", "--port") as send,
        connect_to_server(SOURCE_DIRECTORY / "peers" / "fastapi_catboost.py", peer_path) as send_to_peer,
    ):
        yield "one HTTP request", *compare_calls((send, requests), (send_to_peer, requests))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("tables", nargs="*", help="all by default")
    options = parser.parse_args()
    index, speedups = json.loads((options.directory / "index.json").read_text()), {}
    warnings.simplefilter("ignore")  # a warning is still worded and issued, but not printed
    print_header("table", "job", "mlp", "peer", "speed")
    for name in options.tables or index:
        table = pl.read_csv(options.directory / f"{name}.csv.gz", infer_schema_length=None)
        for job, duration, peer_duration in measure_table(name, table, index[name]["target"], index[name]["task"]):
            speedups.setdefault(job, []).append(peer_duration / duration)
            print_row(name, job, f"{duration:.0f} µs", f"{peer_duration:.0f} µs", f"{speedups[job][-1]:.2f}x")
    for job, values in speedups.items():
        print_row("geometric mean", job, "", "", f"{geometric_mean(values):.2f}x")


if __name__ == "__main__":
    if {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"} & os.environ.keys():
        sys.exit("unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE, which restrict NumPy to older instructions")
    main()
