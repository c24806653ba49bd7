"""Output on a terminal."""

import os
import pty
import re
import shlex
import subprocess
from contextlib import suppress

import pytest

from tests.helpers import COMMAND, CONFIGS


def run_on_terminal(*arguments, command=COMMAND, **environment):
    controller, device = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "40"} | environment
    with subprocess.Popen([*command, *arguments], stdin=device, stdout=device, stderr=device, env=environment):
        os.close(device)
        output = b""
        with os.fdopen(controller, "rb", buffering=0) as screen, suppress(OSError):  # EOF is reported as an error
            while chunk := screen.read(4096):
                output += chunk
    return output.decode()


def test_long_table_shows_its_first_and_last_rows():
    output = run_on_terminal("forward", CONFIGS / "deep.yaml", CONFIGS / "deep.csv")
    assert "80 more rows" in output
    assert list(map(int, re.findall(r"(?m)^ *(\d+) ", output))) == [*range(1, 11), *range(91, 101)]


def test_narrow_terminal_never_truncates_a_number():
    def list_numbers(width):
        output = run_on_terminal("forward", CONFIGS / "classifier.yaml", CONFIGS / "classifier.csv", COLUMNS=width)
        return set(re.findall(r"0\.\d*", output))

    assert set() < list_numbers("32") < list_numbers("200")


def test_no_color_disables_color():
    color = re.compile(r"\x1b\[[0-9;]*3[0-7]m")
    assert color.search(run_on_terminal("inspect", "absent.yaml", NO_COLOR=""))
    assert not color.search(run_on_terminal("inspect", "absent.yaml", NO_COLOR="1"))


@pytest.mark.parametrize(("words", "expected"), [("mlp fo", "forward"), ("mlp train --tar", "--target")])
def test_shell_completion(words, expected):
    request = {"_MLP_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert run_on_terminal(**request).split() == [expected]


@pytest.mark.parametrize(("redirection", "is_shown"), [("> rows.csv", True), ("| tail -1", False)])
def test_progress_is_hidden_where_it_could_overwrite_rows(tmp_path, redirection, is_shown):
    producer = "for _ in $(seq 15); do echo 1,0; sleep 0.1; done"
    command = shlex.join([*map(str, COMMAND), "forward", str(CONFIGS / "xor.yaml"), "-", "--format", "csv"])
    # The consumer must be running before the rows trickle in, however slowly it starts.
    script = f"cd {tmp_path}; (echo a,b; yes 1,0 | head -600000; {producer}) | {command} {redirection}"
    output = run_on_terminal(script, command=["bash", "-c"])
    assert ("━" in output, "error" in output) == (is_shown, False)
