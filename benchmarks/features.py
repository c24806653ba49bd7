"""Trained models, the other commands and the Python interface, each beside the best script for its job."""

import json
import shlex
import subprocess

import polars as pl

from benchmarks.forward import SMALL, check_agreement
from benchmarks.inputs import cache_file, create_mixed_table, create_model_pair, create_network, create_numeric_table
from benchmarks.timing import (
    MLP,
    PYTHON,
    SOURCE_DIRECTORY,
    WORK_DIRECTORY,
    format_peer_command,
    print_header,
    run_command,
)


@cache_file
def create_trained_model(path, data, task, suffix):
    """Fit the column `label` of `data`, with the library that `suffix` names."""
    if suffix == ".safetensors":
        run_command(f"{MLP} train {data} --target label --task {task} -o {path.name}")
    else:
        run_command(format_peer_command("catboost_model", task, data, path.name))


def measure_trained_models(benchmark):
    """Each public table is resampled to a million rows, which models of the default settings then score."""
    if benchmark.table_directory is None:
        print("skipped: it needs --tables")
        return
    print_header("table", "mlp", "polars + CatBoost", "speed")
    for name, entry in json.loads((benchmark.table_directory / "index.json").read_text()).items():
        if not benchmark.is_selected(name):
            continue
        WORK_DIRECTORY.mkdir(exist_ok=True)
        frame = pl.read_csv(benchmark.table_directory / f"{name}.csv.gz", infer_schema_length=None)
        frame.rename({entry["target"]: "label"}).write_csv(WORK_DIRECTORY / (data := f"{name}.csv"))
        rows = frame.drop(entry["target"]).sample(1_000_000, with_replacement=True, shuffle=True, seed=0)
        rows.write_csv(WORK_DIRECTORY / "resampled.csv")
        model, trees = (create_trained_model(data, entry["task"], suffix) for suffix in (".safetensors", ".catboost"))
        peer_command = format_peer_command("catboost_model", "predict", "resampled.csv", trees)
        benchmark.compare_commands(name, f"{MLP} forward {model} resampled.csv -o mlp.csv", peer_command)
    benchmark.print_mean()


def measure_commands(benchmark):
    print_header("job", "mlp", "peer", "speed")
    (model, onnx), table = create_model_pair(SMALL), create_numeric_table(1_000_000, 32, ".csv")
    inline, two_rows = (
        create_network("200-700-700-10", "relu", None, "float32", ".yaml"),
        create_numeric_table(2, 200, ".csv"),
    )
    labeled, (ensemble, trees) = create_mixed_table(10_000, ".csv"), create_mixed_models()
    jobs = {
        "the plain report of 1,000,000 rows; pandas' `to_csv`": (
            f"{MLP} forward {model} {table} > mlp.txt",
            format_peer_command("onnxruntime_forward", onnx, table, "peer.txt"),
        ),
        "`inspect` with 1,000,000 rows; polars + PyTorch": (
            f"{MLP} inspect {model} {table}",
            format_peer_command("torch_statistics", model, table),
        ),
        "640,000 inline weights; PyYAML's C loader + NumPy": (
            f"{MLP} forward {inline} {two_rows}",
            format_peer_command("yaml_forward", inline, two_rows),
        ),
        "an ONNX file, 1,000,000 rows; our own file": (
            f"{MLP} forward {onnx} {table} -o peer.csv",
            f"{MLP} forward {model} {table} -o mlp.csv",
        ),
        "`evaluate --importance`, 10,000 rows; CatBoost + scikit-learn": (
            f"{MLP} evaluate {ensemble} {labeled} --importance",
            format_peer_command("catboost_model", "importance", labeled, trees),
        ),
    }
    for name in filter(benchmark.is_selected, jobs):
        benchmark.compare_commands(name, *jobs[name])
    if not benchmark.name_filter:
        check_agreement("mlp.csv", "peer.csv")


def measure_python_calls(benchmark):
    files = [*create_model_pair(SMALL), create_mixed_table(1_000_000, ".csv"), *create_mixed_models()]
    script = shlex.quote(str(SOURCE_DIRECTORY / "calls.py"))
    subprocess.run(f"{PYTHON} {script} {' '.join(files)}", shell=True, cwd=WORK_DIRECTORY, check=True)


def create_mixed_models():
    data = create_mixed_table(20_000, ".csv")
    return [create_trained_model(data, "classification", suffix) for suffix in (".safetensors", ".catboost")]
