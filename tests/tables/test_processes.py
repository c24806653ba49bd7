"""Live pipes, signals and limits, which need a real process."""

import os
import select
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.tables.helpers import write_workbook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses select on pipes, and Linux resource limits")

COMMAND = [sys.executable, "-m", "mlpcli", "forward", "net.yaml"]
TIMEOUT_SECONDS = 60
MEASURE_PEAK_MEMORY = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
status = subprocess.run(sys.argv[1:]).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""


@pytest.fixture(autouse=True)
def write_spec(write_file):
    write_file("net.yaml", "inputs: [a]\nlayers: [{size: 1, activation: linear, weights: [[1]], bias: false}]\n")


def start_on_pipe(*flags):
    return subprocess.Popen([*COMMAND, "-", *flags], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def read_until(process, ending):
    output = b""
    while not output.endswith(ending):
        assert select.select([process.stdout], [], [], TIMEOUT_SECONDS)[0], f"no answer after {output[-99:]}"
        output += (more := process.stdout.read(1 << 16))
        assert more, "the process exited"
    return output


@pytest.mark.parametrize(
    "requests",
    [
        [b"Title\n", b"a,b\n1.5,0\n", b"2.5,0\n3.", b"5,0\n"],
        [b"[", b'{"a": 1.5}', b',{"a": 2.5},{"a"', b": 3.5}]"],
        [b"{", b'"a": 1.5}\n', b'{"a": 2.5}\n{', b'"a": 3.5}\n'],
    ],
    ids=["csv", "json", "jsonl"],
)
def test_rows_of_a_pipe_are_answered_as_they_arrive(requests):
    with start_on_pipe("--format", "csv") as process:
        process.stdin.write(requests[0])
        for request, expected in zip(requests[1:], [b"out_0\n1.5\n", b"2.5\n", b"3.5\n"], strict=True):
            process.stdin.write(request)
            assert read_until(process, expected) == expected
        process.stdin.close()
        assert process.wait(TIMEOUT_SECONDS) == 0


def test_totals_on_a_pipe_are_skipped_but_a_similar_row_is_answered():
    with start_on_pipe("--format", "csv") as process:
        process.stdin.write(b"name,a\nx,1.25\ny,2\nTotal,7.5\n")
        assert read_until(process, b"7.5\n") == b"out_0\n1.25\n2.0\n7.5\n"
        process.stdin.write(b"Total,10.75\n")
        process.stdin.close()
        assert process.stdout.read() == b""


def test_interrupt_while_a_pipe_is_stalled():
    with start_on_pipe("--format", "csv") as process:
        content = b"a,b\n" + b"1,2.25000000000000000000000000000000000000000000000000000000000000\n" * 10_000 + b"7,1\n"
        assert os.write(process.stdin.fileno(), content) == len(content)
        read_until(process, b"7.0\n")
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) not in (0, 1)


def write_zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.infolist()[0].file_size = 2 << 30


def write_sparse_sheet(path):
    write_workbook(path, {"S": [["a"], [1]]})
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).replace(b'r="A2"', b'r="XFD1048576"') for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


OVERSIZED = {
    "cells": (lambda path: path.write_bytes(b"a,b\n" + b"1,2\n" * 500 + b"1," * 8_000_000 + b"\n"), "line 502"),
    "empty_cells": (lambda path: path.write_bytes(b"a\n" + b"1\n" * 600_000 + b"1" + b"," * 8_000_000), "columns"),
    "row_bytes": (lambda path: path.write_bytes(b"a\n" + b"1\n" * 500 + b'"' + b"1" * (65 << 20)), "64 MB"),
    "json_depth": (lambda path: path.write_bytes(b'{"a": 1}\n{"a": ' + b"[" * 30_000_000), "line 2"),
    "json_values": (lambda path: path.write_bytes(b'{"a": 1, "b": [' + b"[]," * 9_000_000 + b"1]}"), "values"),
    "workbook_bytes": (write_zip_bomb, "unpacked"),
    "sheet_cells": (write_sparse_sheet, "XFD1048576"),
}


@pytest.mark.parametrize(("write_data", "expected"), OVERSIZED.values(), ids=OVERSIZED)
def test_input_beyond_a_limit_is_rejected_under_caps_on_cpu_time_and_memory(write_data, expected):
    write_data(Path("data"))
    command = [sys.executable, "-c", MEASURE_PEAK_MEMORY, *COMMAND, "data", "-o", "out.csv"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    status, peak_megabytes = map(int, result.stdout.split())
    assert status == 1 and expected in result.stderr and "Traceback" not in result.stderr
    assert peak_megabytes < 400
