"""Writing a model in another format."""

from pathlib import Path

from mlpcli.api.inputs import list_model_notices
from mlpcli.common.diagnostics import Diagnostic
from mlpcli.formats import check_model_output, write_model
from mlpcli.model.pipeline import Pipeline


def export_model(pipeline: Pipeline, path: Path) -> list[Diagnostic]:
    """Write `pipeline` in the format of the suffix of `path`, which must not be a file that it was read from."""
    check_model_output(path, [*pipeline.provenance.paths])
    write_model(pipeline, path)
    return list_model_notices(pipeline)
