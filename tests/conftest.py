import io
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import mlpcli
from tests.helpers import CONFIGS, ROOT, CommandOutput

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.register_profile("long", deadline=None, database=None, max_examples=20_000)
settings.load_profile("seeded")
os.environ["PYTHONPATH"] = str(ROOT)  # subprocesses import this checkout


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """Change to the test's temporary directory, and return a function that writes a file there."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Path(name)

    return write


@pytest.fixture
def run_mlp(write_file, capfd, monkeypatch, tmp_path_factory):
    """Return a function that runs the command in this process and asserts its exit status."""
    from mlpcli.cli.app import run_command

    def run(*arguments, status=0, stdin=None):
        capfd.readouterr()
        with monkeypatch.context() as patch, io.FileIO(tmp_path_factory.mktemp("stdin") / "input", "w+") as file:
            patch.setenv("POLARS_MAX_THREADS", "")  # restored afterwards, since --threads sets it
            patch.delenv("POLARS_MAX_THREADS")
            if stdin is not None:
                file.write(stdin)
                file.seek(0)
                patch.setattr(sys, "stdin", file)
            with pytest.raises(SystemExit) as exit_info:
                run_command([str(argument) for argument in arguments])
        output = CommandOutput(*capfd.readouterr())
        assert (exit_info.value.code or 0) == status, output.stderr
        return output

    return run


@pytest.fixture(scope="session")
def rent_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "rent.safetensors"
    mlpcli.train(CONFIGS / "flats.csv", "rent", threads=1).save(path)
    return path


@pytest.fixture(scope="session")
def district_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "district.safetensors"
    mlpcli.train(CONFIGS / "flats.csv", "district", threads=1).save(path)
    return path
