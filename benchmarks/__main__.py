"""python -m benchmarks [GROUP ...] [--only TEXT]: prints each group's timings as a Markdown table."""

import argparse
import os
from pathlib import Path

from benchmarks import features, forward, training
from benchmarks.timing import Benchmark

GROUPS = {
    "main": forward.measure_main_job,
    "startup": forward.measure_startup,
    "shapes": forward.measure_shapes,
    "formats": forward.measure_formats,
    "activations": forward.measure_activations,
    "growth": forward.measure_growth,
    "trained": features.measure_trained_models,
    "features": features.measure_commands,
    "python": features.measure_python_calls,
    "training": training.measure_same_network,
    "large": training.measure_large_table,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all by default")
parser.add_argument("--only", default="", help="run only the jobs whose names contain this text")
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--tables", type=Path, help="for `trained`: a directory as described in benchmarks/accuracy.py")
options = parser.parse_args()
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they restrict NumPy to older instructions
    os.environ.pop(name, None)
for group in options.groups or GROUPS:
    print(f"\n## {group}\n", flush=True)
    GROUPS[group](Benchmark(options.repeats, options.only, options.tables))
