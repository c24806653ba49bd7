"""What every column type must satisfy. A new type needs a column in `make_frame` that it accepts."""

import msgspec
import numpy as np
import polars as pl
import pytest

from mlpcli.encoders.base import FitContext
from mlpcli.encoders.registry import ENCODER_TYPES
from mlpcli.encoders.table import TableEncoder, fit_table_encoder
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.loading import load_columns
from mlpcli.tables.options import TableOptions
from mlpcli.tables.sources import open_table
from tests.helpers import make_mixed_table

ROW_COUNT = 300
HELD_OUT = np.arange(ROW_COUNT) % 4 == 0


def make_frame():
    frame, rng = make_mixed_table(ROW_COUNT), np.random.default_rng(0)
    fillers = ["the", "wood", "was", "delivered", "on", "time", "and", "looks", "very", "solid"]
    remarks = [" ".join([*rng.choice(fillers, 7), kind]) for kind in frame["kind"]]
    return frame.with_columns(remark=pl.Series(remarks))


FRAME = make_frame()
TARGETS = ((FRAME["price"] - 1000) / 100).to_numpy()[:, None]


def fit_columns(targets=TARGETS):
    with open_table(FRAME.drop("kind", "price"), TableOptions()) as table:
        columns = list(
            load_columns(table, range(len(table.columns)), as_text=(), targets=(), worker_count=1)[0].values()
        )
    settings, rows = TrainingSpec(bins=8, text=["remark"]), np.arange(ROW_COUNT)
    return columns, fit_table_encoder(columns, FitContext(settings, rows, [rows[~HELD_OUT]], targets, 0, None, None, 0))


@pytest.fixture(scope="module")
def fitted():
    columns, table = fit_columns()
    return table.encoder, [column.values for column in columns]


def test_every_registered_type_is_covered(fitted):
    assert {type(column) for column in fitted[0].columns} == set(ENCODER_TYPES)


def test_stored_form_gives_the_same_features(fitted):
    encoder, values = fitted
    restored = msgspec.json.decode(msgspec.json.encode(encoder), type=TableEncoder)
    expected = encoder.expand(encoder.transform(values).compact)
    assert expected.shape == (ROW_COUNT, len(encoder.feature_names)) and np.isfinite(expected).all()
    assert (restored.expand(restored.transform(values).compact) == expected).all()


def test_row_is_encoded_alone_as_among_others(fitted):
    encoder, values = fitted
    expected = encoder.transform(values).compact
    for row in range(0, ROW_COUNT, 23):
        np.testing.assert_allclose(
            encoder.transform([cells[row : row + 1] for cells in values]).compact[0], expected[row], atol=1e-6
        )


def test_cell_fast_path_agrees_or_defers(fitted):
    encoder, values = fitted
    expected, accepted_count = encoder.transform(values).compact, 0
    for column, part in zip(encoder.columns, encoder.compact_slices, strict=True):
        for row, cell in enumerate(FRAME[column.name]):
            if (compact := column.transform_cell(cell)) is not None:
                np.testing.assert_allclose(compact, expected[row, part], atol=1e-5)
                accepted_count += 1
    assert accepted_count >= ROW_COUNT


def test_held_out_targets_do_not_reach_the_encoder():
    first, second = (fit_columns(np.where(HELD_OUT[:, None], factor * TARGETS, TARGETS))[1] for factor in (1, -3))
    assert first.encoder == second.encoder and (first.compact == second.compact).all()


def test_stored_distribution_describes_the_training_rows(fitted):
    encoder, values = fitted
    compact = encoder.transform(values).compact
    for column, cells, part in zip(encoder.columns, values, encoder.compact_slices, strict=True):
        np.testing.assert_allclose(column.count_bins(cells) / ROW_COUNT, column.distribution, atol=0.1)
        sample = column.sample_compact((np.arange(1000) + 0.5) / 1000)
        assert sample.shape == (column.width, 1000) and column.describe()
        assert sample[0].mean() == pytest.approx(compact[:, part.start].mean(), abs=0.15)
