"""`mlp forward` on a given network, chiefly beside polars with onnxruntime."""

import json

import numpy as np
import polars as pl

from benchmarks.inputs import create_model_pair, create_numeric_table
from benchmarks.timing import (
    MLP,
    PYTHON,
    SOURCE_DIRECTORY,
    WORK_DIRECTORY,
    format_peer_command,
    print_header,
    print_row,
)
from mlpcli.nn.activations import ACTIVATIONS

SMALL, WIDE = "32-64-32-10", "32-256-256-256-10"
HEADER = ("job", "mlp", "polars + onnxruntime", "speed")


def read_outputs(name):
    path = WORK_DIRECTORY / name
    if name.endswith(".json"):
        return np.array(json.loads(path.read_text())["outputs"])
    if name.endswith(".parquet"):
        return pl.read_parquet(path).to_numpy()
    return pl.read_csv(path, separator="\t" if name.endswith(".tsv") else ",").to_numpy()


def check_agreement(name, *peer_names):
    for peer_name in peer_names:
        np.testing.assert_allclose(read_outputs(name), read_outputs(peer_name), rtol=1e-3, atol=1e-4)


def compare_forward(benchmark, name, sizes, row_count, source="csv", sink="csv", is_piped=False, **network):
    if not benchmark.is_selected(name):
        return
    model, onnx = create_model_pair(sizes, **network)
    data = create_numeric_table(row_count, int(sizes.split("-")[0]), f".{source}")
    prefix, data = (f"cat {data} | ", "-") if is_piped else ("", data)
    peer_command = format_peer_command("onnxruntime_forward", onnx, data, f"peer.{sink}")
    benchmark.compare_commands(name, f"{prefix}{MLP} forward {model} {data} -o mlp.{sink}", prefix + peer_command)
    check_agreement(f"mlp.{sink}", f"peer.{sink}")


def measure_main_job(benchmark):
    print_header("network", *HEADER[1:], "pandas + PyTorch", "speed", "parse and write alone", "products alone")
    data = create_numeric_table(2_000_000, 32, ".csv")
    for sizes in filter(benchmark.is_selected, (SMALL, WIDE)):
        model, onnx = create_model_pair(sizes)
        timing, runtime, torch, text, products = benchmark.time_commands(
            f"{MLP} forward {model} {data} -o mlp.csv",
            format_peer_command("onnxruntime_forward", onnx, data, "peer.csv"),
            format_peer_command("torch_forward", model, data, "torch.csv"),
            format_peer_command("floor_text", data, "floor.csv"),
            format_peer_command("floor_products", sizes, 2_000_000),
        )
        check_agreement("mlp.csv", "peer.csv", "torch.csv")
        peers = [cell for peer in (runtime, torch) for cell in (peer, f"{peer.seconds / timing.seconds:.2f}x")]
        print_row(sizes, timing, *peers, f"{text.seconds:.2f} s", f"{products.seconds:.2f} s")


def measure_startup(benchmark):
    print_header("job", "mlp", "`import torch`", "speed")
    example = SOURCE_DIRECTORY.parent / "configs" / "classifier"
    benchmark.repeat_count *= 3
    for name, arguments in {"inspect": f"'{example}.yaml'", "forward": f"'{example}.yaml' '{example}.csv'"}.items():
        benchmark.compare_commands(
            f"`{name}`, a small spec", f"{MLP} {name} {arguments}", f"{PYTHON} -c 'import torch'"
        )


def measure_shapes(benchmark):
    print_header(*HEADER)
    for sizes, row_count in [
        ("3-16-1", 8_000_000),
        ("10-100-2", 2_000_000),
        ("100-128-5", 300_000),
        ("300-64-1", 100_000),
        ("1000-256-10", 30_000),
        ("16-64-300", 100_000),
        ("784-1024-1024-10", 30_000),
        (SMALL, 100),
        (SMALL, 20_000),
        (WIDE, 20_000),
    ]:
        compare_forward(benchmark, f"{sizes}, {row_count:,} rows", sizes, row_count)
    compare_forward(benchmark, "20 layers of 48, 500,000 rows", "20" + "-48" * 20 + "-3", 500_000)
    compare_forward(benchmark, f"{SMALL} in float64, 1,000,000 rows", SMALL, 1_000_000, dtype="float64")
    benchmark.print_mean()


def measure_formats(benchmark):
    print_header(*HEADER)
    for source, sink in [
        ("tsv", "tsv"),
        ("csv.gz", "csv"),
        ("csv", "parquet"),
        ("csv", "json"),
        ("parquet", "csv"),
        ("parquet", "parquet"),
        ("npy", "csv"),
        ("npy", "parquet"),
    ]:
        compare_forward(benchmark, f"{source} to {sink}", SMALL, 1_000_000, source, sink)
    compare_forward(benchmark, "a pipe to csv", SMALL, 1_000_000, is_piped=True)
    benchmark.print_mean()


def measure_activations(benchmark):
    print_header(*HEADER)
    for name in ACTIVATIONS:
        compare_forward(benchmark, name, "20-128-128-4", 500_000, activation=name)
    compare_forward(benchmark, "relu with layer normalization", "20-128-128-4", 500_000, norm="layer")
    benchmark.print_mean()


def measure_growth(benchmark):
    print_header("ten times the", "before", "after", "time")
    pairs = {
        "rows": [(SMALL, 200_000), (SMALL, 2_000_000)],
        "columns": [("100-64-5", 30_000), ("1000-64-5", 30_000)],
        "layers": [("20" + "-48" * count + "-3", 500_000) for count in (4, 40)],
    }
    for name, jobs in pairs.items():
        commands = [
            f"{MLP} forward {create_model_pair(sizes)[0]} -o mlp.csv "
            + create_numeric_table(row_count, int(sizes.split("-")[0]), ".csv")
            for sizes, row_count in jobs
        ]
        before, after = benchmark.time_commands(*commands)
        print_row(name, before, after, f"{after.seconds / before.seconds:.1f}x")
