import math
from copy import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import mlpcli
from mlpcli.common.parallel import limit_blas_threads
from mlpcli.evaluation.background import fit_column_factors, sample_background
from mlpcli.evaluation.explanations import Explainer
from tests.evaluation.helpers import disconnect_column, encode_rows, get_pipeline, make_table

pytestmark = pytest.mark.filterwarnings("ignore:filled in")


@limit_blas_threads(1)
def explain_rows(pipeline, compact, class_name=None):
    return Explainer(pipeline, class_name).explain(compact, pipeline.compute_outputs(compact))


@limit_blas_threads(1)
def compute_exact_values(pipeline, row, background, output_index):
    """Shapley's formula over all subsets of the columns, with the other columns taken from `background`."""
    count, widths = pipeline.input_count, [column.width for column in pipeline.encoder.columns]
    values = np.zeros(count)
    for subset in product([False, True], repeat=count):
        mean = pipeline.compute_outputs(np.where(np.repeat(subset, widths), row, background))[:, output_index].mean()
        for index, is_member in enumerate(subset):
            values[index] += (1 if is_member else -1) * mean / (count * math.comb(count - 1, sum(subset) - is_member))
    return values


@pytest.mark.parametrize("target", ["price", "status", "kind"])
def test_contributions_are_close_to_exact_shapley_values(target):
    pipeline = get_pipeline(target)
    rows, background = encode_rows(pipeline, make_table(target, 8, seed=1)), encode_rows(pipeline, make_table(target))
    result = explain_rows(pipeline, rows)
    pairs = zip(rows, result.output_indices, strict=True)
    exact = np.array([compute_exact_values(pipeline, row, background, index) for row, index in pairs])
    assert np.linalg.norm(result.contributions - exact) < 0.15 * np.linalg.norm(exact)
    assert result.base + result.contributions.sum(axis=1) == pytest.approx(result.outputs, rel=1e-12, abs=1e-12)


def test_unused_column_contributes_nothing():
    pipeline = disconnect_column(get_pipeline("status"), "length")  # which also moves the mean output off the base
    result = explain_rows(pipeline, encode_rows(pipeline, make_table("status", 20)))
    assert not result.contributions[:, pipeline.inputs.index("length")].any()
    assert result.base + result.contributions.sum(axis=1) == pytest.approx(result.outputs)


def test_explanation_does_not_depend_on_other_rows():
    model, frame = mlpcli.Model(get_pipeline("price")), make_table("price", 300, seed=1)
    together = model.explain(frame)
    assert together.equals(model.explain(frame, threads=1))
    assert model.explain(frame.reverse()).reverse().to_numpy() == pytest.approx(together.to_numpy(), abs=1e-3)
    assert model.explain(frame.row(7, named=True)) == pytest.approx(together.row(7, named=True), abs=1e-3)


@pytest.mark.parametrize(
    ("target", "class_name"), [("status", None), ("status", "good"), ("kind", None), ("kind", "Elm")]
)
def test_contributions_sum_to_the_probability_of_the_explained_class(target, class_name):
    model, frame = mlpcli.Model(get_pipeline(target)), make_table(target, 30, seed=1)
    explained, predicted = model.explain(frame, class_=class_name), model.predict(frame)
    names = [(class_name or "bad").lower()] * 30 if class_name or target == "status" else predicted["prediction"]
    expected = [predicted[f"p_{name}"][row] for row, name in enumerate(names)]
    assert explained.drop("prediction").sum_horizontal().to_list() == pytest.approx(expected, abs=1e-6)
    assert explained["prediction"].equals(predicted["prediction"])
    training_means = model.predict(make_table(target)).mean()
    assert explained["base"].to_list() == pytest.approx([training_means[f"p_{name}"][0] for name in names], abs=0.02)


def test_frames_keep_their_kind_index_and_types():
    model, frame = mlpcli.Model(get_pipeline("price")), make_table("price", 3).with_columns(id=pl.Series([7, 8, 9]))
    names = ["id", "prediction", "base", *(f"contribution_{name}" for name in model.inputs)]
    result = model.explain(frame.to_pandas().set_axis(list("xyz")), keep="id")
    assert (list(result.columns), list(result.index), list(result["id"])) == (names, list("xyz"), [7, 8, 9])
    assert model.explain(frame.clear(), keep="id").columns == names


def test_several_targets_are_rejected():
    pipeline = get_pipeline("price")
    with pytest.raises(mlpcli.MlpError, match="one target"):
        Explainer(replace(pipeline, training=replace(pipeline.training, targets=("price", "cost"))))


def test_background_has_the_distribution_and_the_correlation_of_training():
    pipeline = get_pipeline("price")
    encoder, compact = pipeline.encoder, encode_rows(pipeline, make_table("price")).copy()
    length, noise, day = (
        encoder.compact_slices[pipeline.inputs.index(name)].start for name in ("length", "noise", "day")
    )
    compact[:, noise] = -compact[:, length] + 0.4 * compact[:, noise]
    background = sample_background(encoder, fit_column_factors(encoder, compact), 32, np.random.default_rng(0))
    expected = spearmanr(compact[:, [length, noise, day]]).statistic
    assert spearmanr(background[:, [length, noise, day]]).statistic == pytest.approx(expected, abs=0.15)
    quartiles = [np.quantile(rows[:, length], [0.25, 0.5, 0.75]) for rows in (background, compact)]
    assert quartiles[0] == pytest.approx(quartiles[1], abs=0.1)
    assert fit_column_factors(encoder, compact[:10]) == ()
