"""Opening the model and the table of a workflow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlpcli.api.options import DataSource, InlineMatrix
from mlpcli.common.diagnostics import Diagnostic, MlpError, Option, create_notice
from mlpcli.common.extras import require_extra
from mlpcli.common.files import check_output_path
from mlpcli.formats import read_model
from mlpcli.model.batch_reader import InferenceOptions
from mlpcli.model.pipeline import Pipeline
from mlpcli.tables.sources import create_inline_table, open_table
from mlpcli.tables.table import Table

__all__ = ["Pipeline", "check_figure_paths", "get_inference_options", "list_model_notices", "open_source", "read_model"]

_FIGURE_SUFFIXES = {"plot": (".png", ".svg"), "report": (".html", ".htm")}


@contextmanager
def open_source(pipeline: Pipeline, source: DataSource, *other_names: str) -> Iterator[Table]:
    """Open the table of `source`, whose header holds the inputs of `pipeline` and `other_names`."""
    columns = source.columns
    names = () if columns.columns or isinstance(pipeline.inputs, int) else pipeline.inputs
    data = source.data
    if isinstance(data, InlineMatrix):
        data = create_inline_table(data.text, names, source.table)
    with open_table(
        data, source.table, [*columns.columns, *names, *columns.keep, *columns.drop, *other_names]
    ) as table:
        yield table


def get_inference_options(source: DataSource) -> InferenceOptions:
    return InferenceOptions(source.columns, source.strict, source.threads, source.on_progress)


def list_model_notices(pipeline: Pipeline) -> list[Diagnostic]:
    """Return what a user of `pipeline` should know about its weights."""
    message = f"the weights were drawn at random, with seed {pipeline.spec.seed}"
    return [create_notice(message)] if pipeline.provenance.is_random else []


def check_figure_paths(inputs: list[object], **paths: Path | None) -> None:
    """Check the outputs `plot` and `report` before any work is done. They must not replace one of `inputs`."""
    for name, path in paths.items():
        if path is not None:
            if path.suffix.lower() not in _FIGURE_SUFFIXES[name]:
                expected = " or ".join(_FIGURE_SUFFIXES[name])
                raise MlpError(t"{Option(name)} has the wrong suffix", expected=expected, found=path.name)
            require_extra("plot", t"{Option(name)}")
            check_output_path(path, inputs)
