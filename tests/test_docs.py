"""The examples of the manual and of the help must run, and show true output."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import typer
from dask.distributed import Client, LocalCluster

import mlpcli
from mlpcli.cli.app import app
from mlpcli.spec.reader import parse_spec
from tests.cli.test_terminal import run_on_terminal
from tests.helpers import CONFIGS, ROOT, assert_cells_equal

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands


def list_blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


@pytest.fixture
def run_script(write_file):
    """Return a function that runs a shell script in a directory that looks like a clone."""
    shutil.copytree(CONFIGS, "configs")
    Path("docs").mkdir()
    functions = f'python() {{ "{sys.executable}" "$@"; }}\nmlp() {{ python -m mlpcli "$@"; }}\n'

    def run(script):
        process = subprocess.run(["bash", "-eo", "pipefail", "-c", functions + script], capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs_and_its_links_resolve(run_script, write_file, page):
    run_script("\n".join(list_blocks(page, "sh")))
    for text in list_blocks(page, "yaml"):
        assert parse_spec(text, page.name).layers
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        assert not anchor or re.search(rf"(?mi)^#+ {anchor.replace('-', '.')}$", path.read_text())
    code = "\n".join(list_blocks(page, "python"))
    if "import onnxruntime" in code:
        pytest.importorskip("onnxruntime", reason="onnxruntime has no build for Python 3.15")
    run_script(f"python {write_file('page.py', code)}")


def test_readme_shows_the_real_spec_and_terminal_output(monkeypatch):
    def split_words(text):
        return [float(word) if re.fullmatch(r"[\d.]+", word) else word for word in text.split()]

    monkeypatch.chdir(ROOT)
    command, expected = list_blocks(PAGES[0], "console")[0].split("\n", 1)
    actual = re.sub(r"\x1b\[[0-9;]*m", "", run_on_terminal(*command.removeprefix("$ mlp ").split()))
    assert split_words(actual) == pytest.approx(split_words(expected), abs=2e-6)
    assert list_blocks(PAGES[0], "yaml")[0] in (CONFIGS / "classifier.yaml").read_text()


def test_help_examples_run(run_script):
    texts = [app.registered_callback.callback.__doc__, *(one.help for name, one in COMMANDS.items() if name != "serve")]
    assert run_script("\n".join(re.search("Example: `(.*)`", text)[1] for text in texts))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_documented(name):
    manual = "".join(page.read_text() for page in PAGES)
    spellings = [[*one.opts, *one.secondary_opts] for one in COMMANDS[name].params if one.param_type_name == "option"]
    assert [flags for flags in spellings if not any(re.search(rf"{flag}(?![\w-])", manual) for flag in flags)] == []


def test_cluster_recipe_gives_what_forward_gives(run_mlp, district_model):
    recipe = {"mlpcli": mlpcli}
    exec(list_blocks(ROOT / "docs" / "python.md", "python")[-1], recipe)
    Path("rows").mkdir()
    for index, part in enumerate(pl.read_csv(CONFIGS / "flats_new.csv").iter_slices(20)):
        part.write_parquet(f"rows/part-{index}.parquet")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        paths = (str(Path(name).resolve()) for name in ("rows", "out"))
        recipe["score_dataset"](client, mlpcli.load(district_model), *paths)
    expected = run_mlp("forward", district_model, "rows", "--keep", "id", "--format", "csv").frame
    actual = pl.read_parquet("out/*.parquet").sort("id")
    assert actual.columns == expected.columns
    for column in expected:
        assert_cells_equal(actual[column.name].to_list(), column)
