"""After any failure the previous output is unchanged, and no file or process remains."""

import os
import resource
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.helpers import COMMAND, CONFIGS, make_mixed_table, wait_until

XOR = str(CONFIGS / "xor.yaml")
ROWS = b"0.123456,1.5\n" * 500_000


def assert_unchanged(name, *other_names):
    assert Path(name).read_text() == "old"
    assert {path.name for path in Path().iterdir()} == {name, *other_names}


def start_process(*arguments, **options):
    def enable_interrupts():  # a shell's background job inherits them as ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *arguments], **pipes, **{"preexec_fn": enable_interrupts} | options)


def is_process_group_empty(group_id):
    states = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True, check=True).stdout
    return not any(int(group) == group_id and state[0] != "Z" for group, state in map(str.split, states.splitlines()))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_invalid_row_keeps_the_old_output(run_mlp, write_file, name):
    output = run_mlp("forward", XOR, "-o", write_file(name, "old"), stdin=b"a,b\n" + ROWS + b"1,x\n", status=1)
    assert "line 500002, column 'b'" in output.stderr
    assert_unchanged(name)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_on_a_stalled_pipe_keeps_the_old_output(write_file, name, number):
    with start_process("forward", XOR, "-o", write_file(name, "old")) as process:
        process.stdin.write(b"a,b\n" + ROWS * 2)
        wait_until(lambda: len(list(Path().iterdir())) > 1)
        process.send_signal(number)
        assert process.wait(timeout=60) == 128 + number and b"Traceback" not in process.stderr.read()
    assert_unchanged(name)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_full_disk_keeps_the_old_output(write_file, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    with start_process("forward", XOR, "-o", write_file(name, "old"), preexec_fn=limit_file_size) as process:
        stderr = process.communicate(b"a,b\n" + ROWS, timeout=60)[1]
    assert process.returncode == 1 and b"could not be written" in stderr and b"Traceback" not in stderr
    assert_unchanged(name)


def test_input_is_never_replaced_even_through_a_link(run_mlp, write_file):
    Path("link.csv").symlink_to(write_file("t.csv", "old"))
    assert "would replace an input" in run_mlp("forward", XOR, "t.csv", "-o", "link.csv", status=1).stderr
    assert_unchanged("t.csv", "link.csv")


def test_closed_output_pipe_ends_quietly(write_file):
    with start_process("forward", XOR, write_file("t.csv", b"a,b\n" + ROWS * 2), "--format", "csv") as process:
        assert process.stdout.readline() == b"out_0\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 128 + signal.SIGPIPE


def test_report_answers_each_row_of_an_open_pipe():
    with start_process("forward", XOR, bufsize=0) as process:
        for row, expected in ((b"a,b\n0,1\n", b" 1\n"), (b"1,1\n", b" 0\n")):
            process.stdin.write(row)
            received = b""
            while not received.endswith(expected):
                assert select.select([process.stdout], [], [], 60)[0]
                received += process.stdout.read(4096) or pytest.fail("the process exited")
        assert b"output shape (2, 1)" in process.communicate(timeout=60)[0]


def test_interrupted_training_keeps_the_old_model_and_leaves_no_process(write_file):
    make_mixed_table(5000).write_csv("t.csv")
    spec = write_file(
        "net.yaml", "layers: [{size: 64}, {size: 1}]\ntraining: {epochs: 1e6, validation: 0, ensemble: 2}"
    )
    output = write_file("model.safetensors", "old")
    with start_process("train", spec, "t.csv", "--target", "price", "-o", output, process_group=0) as process:
        assert b"regression" in process.stderr.readline()
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    wait_until(lambda: is_process_group_empty(process.pid), timeout=10)
    assert_unchanged("model.safetensors", "t.csv", "net.yaml")


def test_training_ignores_output_of_sitecustomize(write_file):
    make_mixed_table(5000).write_csv("t.csv")
    write_file("sitecustomize.py", "print('ready')")
    spec = write_file("net.yaml", "layers: [{size: 8}, {size: 1}]\ntraining: {epochs: 2, ensemble: 2}")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path.cwd()), os.environ["PYTHONPATH"]])}
    process = subprocess.run(
        [*COMMAND, "train", spec, "t.csv", "--target", "price"], env=environment, capture_output=True
    )
    assert process.returncode == 0, process.stderr
