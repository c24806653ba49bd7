"""python -m benchmarks.tables [ROWS]: `mlp forward` on one table in several layouts, as time per byte."""

import os
import sys

import numpy as np
import polars as pl

import mlpcli
from benchmarks.inputs import cache_file
from benchmarks.timing import MLP, WORK_DIRECTORY, Benchmark, print_header, print_row

AMOUNTS = [f"amount_{index}" for index in range(4)]
DATES = ["ordered", "shipped"]


def make_sales_frame(row_count):
    rng = np.random.default_rng(row_count)
    columns = {name: rng.lognormal(7, 1.2, row_count).round(2) for name in AMOUNTS}
    columns |= {f"x{index}": rng.normal(size=row_count).round(4) for index in range(4)}
    columns |= {name: np.datetime64("2021-01-01") + rng.integers(0, 1500, row_count).astype("m8[D]") for name in DATES}
    columns |= {"region": rng.choice(["north", "south", "east, coast"], row_count), "id": rng.permutation(row_count)}
    return pl.DataFrame(columns).with_columns(y=pl.col("amount_0").log() + pl.col("x0"))


def format_business_cells(frame, money, group, decimal, date_format):
    def format_amounts(name):
        marks = str.maketrans(",.", group + decimal)
        return pl.Series(name, [money.format(f"{value:,.2f}".translate(marks)) for value in frame[name]])

    return frame.with_columns(*map(format_amounts, AMOUNTS), pl.col(DATES).dt.to_string(date_format))


def write_american(frame, path):
    format_business_cells(frame, "${}", ",", ".", "%-m/%-d/%Y").write_csv(path)


def write_european(frame, path):
    format_business_cells(frame, "{} €", ".", ",", "%d.%m.%Y").write_csv(path, separator=";", decimal_comma=True)


LAYOUTS = {
    "clean.csv": pl.DataFrame.write_csv,
    "american.csv": write_american,
    "european.csv": write_european,
    "semicolons.csv": lambda frame, path: frame.write_csv(path, separator=";", decimal_comma=True),
    "crlf.csv": lambda frame, path: frame.write_csv(path, line_terminator="\r\n"),
    "clean.jsonl": pl.DataFrame.write_ndjson,
}
JOBS = {
    "clean": ("clean.csv", "{forward} {data}"),
    "`$1,234.50` and `3/14/2021`": ("american.csv", "{forward} {data}"),
    "`1.234,50 €` and `14.03.2021`": ("european.csv", "{forward} {data}"),
    "semicolons and decimal commas": ("semicolons.csv", "{forward} {data}"),
    "CRLF": ("crlf.csv", "{forward} {data}"),
    "`--keep` of two columns": ("clean.csv", "{forward} {data} --keep id,region"),
    "a pipe": ("clean.csv", "cat {data} | {forward} -"),
    "JSON Lines": ("clean.jsonl", "{forward} {data}"),
}


@cache_file
def create_sales_table(path, row_count, layout):
    LAYOUTS[layout](make_sales_frame(row_count), path)


@cache_file
def create_sales_model(path, suffix):
    """The network is small, so that reading dominates the time."""
    spec = WORK_DIRECTORY / "sales.yaml"
    spec.write_text("layers: [{size: 16, activation: relu}, {size: 1}]\ntraining: {epochs: 20}\n")
    mlpcli.train(make_sales_frame(5_000), "y", spec=spec, drop="id").save(path)


def measure_layouts(benchmark, row_count=1_000_000):
    print_header("layout", "mlp", "time per byte, relative to the clean file")
    forward = f"{MLP} forward {create_sales_model('.safetensors')} -o layouts.csv"
    files = [create_sales_table(row_count, layout) for layout, _ in JOBS.values()]
    commands = [job.format(forward=forward, data=data) for (_, job), data in zip(JOBS.values(), files, strict=True)]
    timings = benchmark.time_commands(*commands)
    rates = [each.seconds / (WORK_DIRECTORY / data).stat().st_size for each, data in zip(timings, files, strict=True)]
    for name, timing, rate in zip(JOBS, timings, rates, strict=True):
        print_row(name, timing, f"{rate / rates[0]:.2f}")


if __name__ == "__main__":
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they restrict NumPy to older instructions
        os.environ.pop(variable, None)
    measure_layouts(Benchmark(3), *map(int, sys.argv[1:]))
