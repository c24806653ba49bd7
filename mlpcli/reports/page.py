"""The HTML report of `train` and `evaluate`: one page with no scripts, no external files and no rows of the table."""

from collections.abc import Sequence
from pathlib import Path
from string.templatelib import Interpolation, Template

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mlpcli.common.diagnostics import Diagnostic, Excerpt, Message
from mlpcli.common.files import open_atomic_output
from mlpcli.common.formatting import escape_control_characters, format_count, format_number
from mlpcli.evaluation.coverage import measure_intervals, score_intervals
from mlpcli.evaluation.effects import compute_effects
from mlpcli.evaluation.evaluator import Evaluation
from mlpcli.evaluation.importance import MAX_SAMPLE_ROWS, compute_permutation_importance
from mlpcli.evaluation.row_summary import format_beside
from mlpcli.evaluation.summary import summarize_columns
from mlpcli.evaluation.thresholds import compute_threshold_table
from mlpcli.model.pipeline import Pipeline
from mlpcli.reports.page_sections import create_sections
from mlpcli.training.trainer import TrainingResult


def write_training_report(
    result: TrainingResult, diagnostics: Sequence[Diagnostic], path: Path, worker_count: int
) -> None:
    """Write the report of `result`, with the `diagnostics` of its training, to `path`."""
    pipeline, compact = result.pipeline, result.sample.compact[:MAX_SAMPLE_ROWS]
    sample, names = result.predictions.take(result.sample_rows[:MAX_SAMPLE_ROWS]), pipeline.inputs
    assert not isinstance(names, int)
    importance = compute_permutation_importance(pipeline, names, compact, sample, worker_count)
    measures = measure_intervals(pipeline, compact, sample.outputs, sample.y_true)
    evaluation = Evaluation(
        targets=list(result.summary.targets),
        classes=list(pipeline.classes),
        predictions=result.predictions,
        scores=result.scores,
        baseline_description=f"{'the frequency of each class' if pipeline.classes else 'the mean'} in training",
        thresholds=compute_threshold_table(result.predictions) if result.summary.split else [],
        intervals=score_intervals(pipeline, measures, sample),
        importance=importance,
        effects=compute_effects(pipeline, importance, compact, sample.weights),
        drift=[],
        diagnostics=list(diagnostics),
    )
    _write_page(pipeline, evaluation, path, is_training=True)


def write_evaluation_report(pipeline: Pipeline, evaluation: Evaluation, path: Path) -> None:
    """Write the report of `evaluation`, which scored `pipeline` on a table, to `path`."""
    _write_page(pipeline, evaluation, path, is_training=False)


def _write_page(pipeline: Pipeline, evaluation: Evaluation, path: Path, is_training: bool) -> None:
    environment = Environment(
        loader=PackageLoader("mlpcli.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "name": _format_name,
        "printable": escape_control_characters,
        "number": format_number,
        "rounded": format_beside,
        "percent": _format_percent,
        "counted": format_count,
    }
    ranks = {entry.column: rank for rank, entry in enumerate(evaluation.importance)}
    messages = [(diagnostic.level, _render_diagnostic(diagnostic)) for diagnostic in evaluation.diagnostics]
    page = environment.get_template("report.html").render(
        is_training=is_training,
        pipeline=pipeline,
        training=pipeline.training,
        evaluation=evaluation,
        scores=evaluation.scores,
        sections=create_sections(evaluation),
        columns=sorted(summarize_columns(pipeline), key=lambda column: ranks.get(column.name, 0)),
        warnings=[text for level, text in messages if level == "warning"],
        # Other notices are about the file's layout, and may quote its lines.
        omissions=[text for level, text in messages if level == "notice" and text.startswith("Left out")],
    )
    with open_atomic_output(path) as file:
        file.write(page.encode())


def _render_diagnostic(diagnostic: Diagnostic) -> str:
    """Return the headline as a sentence, without the cells that it quotes."""
    headline = Diagnostic(diagnostic.level, _remove_excerpts(diagnostic.message), diagnostic.location).render()
    return f"{headline[:1].upper()}{headline[1:]}.".replace("`", "")


def _remove_excerpts(message: Message) -> Message:
    if not isinstance(message, Template):
        return "" if isinstance(message, Excerpt) else message
    return Template(
        *(
            Interpolation(_remove_excerpts(part.value), "", part.conversion, part.format_spec)
            if isinstance(part, Interpolation)
            else part
            for part in message
        )
    )


def _format_name(text: str) -> Markup:
    """Isolate a user's `text`, so that a right-to-left script does not reorder the words around it."""
    return Markup("<bdi>{}</bdi>").format(escape_control_characters(text))


def _format_percent(fraction: float) -> str:
    """Only 0 and 1 themselves are written as 0% and 100%."""
    if fraction in (0, 1) or 0.095 <= fraction <= 0.99:
        return f"{fraction:.0%}"
    return "<0.1%" if fraction < 0.001 else ">99.9%" if fraction > 0.999 else f"{fraction:.1%}"
