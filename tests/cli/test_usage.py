import re
import subprocess

import pytest
import typer

from mlpcli.cli.app import app
from tests.helpers import COMMAND, CONFIGS


@pytest.mark.parametrize("command", ["", *typer.main.get_command(app).commands])
def test_help_shows_no_python_types_or_doubled_brackets(run_mlp, command):
    text = run_mlp(*command.split(), "--help").stdout
    assert "Usage: mlp" in text and not re.search(r"<\w+[|>]|\[\[|\{[A-Z]|x>=", text)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input", "1,1", "--format", "xml"], "'xml' is not one of csv, tsv"),
        (["--input", "1,1", "--seed", "-1"], "'-1' is not an integer of 0 or more"),
        (["--input", "1,1", "--threshold", "half"], "'half' is not a number"),
        (["--input", "1,1", "--decimal", ";"], "neither"),
        (["--input", "1,1", "-o", "out.docx"], "must end in"),
        (["t.csv", "--input", "1,1"], "not both"),
        (["--frmat", "csv"], "--format"),
    ],
)
def test_usage_error_has_status_2_and_plain_words(run_mlp, flags, message):
    text = " ".join(run_mlp("forward", CONFIGS / "xor.yaml", *flags, status=2).stderr.replace("│", "").split())
    assert message in text and "Value error" not in text


def test_missing_data_is_a_usage_error():
    process = subprocess.run([*COMMAND, "forward", CONFIGS / "xor.yaml"], stdin=subprocess.DEVNULL, capture_output=True)
    assert process.returncode == 2 and b"give the rows" in process.stderr
