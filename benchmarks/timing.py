"""Times whole processes side by side, and prints a row for each job."""

import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

SOURCE_DIRECTORY = Path(__file__).parent
WORK_DIRECTORY = Path(tempfile.gettempdir()) / "mlp-benchmarks"
PYTHON = shlex.quote(sys.executable)
MLP = shlex.quote(str(Path(sys.executable).with_name("mlp")))


class Timing(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def format_peer_command(script, *arguments):
    return f"{PYTHON} {shlex.quote(str(SOURCE_DIRECTORY / 'peers' / script))}.py {' '.join(map(str, arguments))}"


def run_command(command):
    """Run the shell `command` in the work directory, and return its `Timing`."""
    WORK_DIRECTORY.mkdir(exist_ok=True)
    arguments = [sys.executable, "-S", SOURCE_DIRECTORY / "measure.py", command]
    process = subprocess.run(arguments, cwd=WORK_DIRECTORY, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{process.stderr}")
    return Timing(*map(float, process.stdout.split()))


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names):
    print_row(*names)
    print("|---" * len(names) + "|")


class Benchmark:
    def __init__(self, repeat_count, name_filter="", table_directory=None):
        self.repeat_count, self.name_filter, self.table_directory = repeat_count, name_filter, table_directory
        self.speedups = []

    def is_selected(self, name):
        return any(text in name for text in self.name_filter.split("|"))

    def time_commands(self, *commands):
        """Return the median timing of each command. They alternate, so that background load affects all alike."""
        rounds = [[run_command(command) for command in commands] for _ in range(self.repeat_count)]
        return [Timing(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]

    def compare_commands(self, name, command, peer_command):
        timing, peer_timing = self.time_commands(command, peer_command)
        self.speedups.append(peer_timing.seconds / timing.seconds)
        print_row(name, timing, peer_timing, f"{self.speedups[-1]:.2f}x")

    def print_mean(self):
        if self.speedups:
            print_row("geometric mean", "", "", f"{statistics.geometric_mean(self.speedups):.2f}x")
