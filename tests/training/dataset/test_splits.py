import numpy as np
import polars as pl
import pytest

from mlpcli.training.dataset.leaks import find_leaks
from mlpcli.training.dataset.splits import create_split
from tests.training.dataset.helpers import load_frame

RNG = np.random.default_rng(0)


def split_frame(frame, fraction=0.2, fold_count=5, **settings):
    return create_split(load_frame(frame, **settings)[0], fraction, fold_count, 0)


def make_noise(row_count, column_count=3):
    return pl.DataFrame(RNG.normal(size=(row_count, column_count))).with_columns(y=RNG.normal(size=row_count))


def make_categories(row_count, column_count, level_count):
    return pl.DataFrame(RNG.integers(0, level_count, (row_count, column_count))).with_columns(
        y=RNG.integers(0, 2, row_count)
    )


def assert_groups_are_whole(split, groups):
    for train, validation, is_first_half in split.folds:
        assert len(validation) and not set(groups[train]) & set(groups[validation])
        assert split.kind == "time" or not set(groups[validation[is_first_half]]) & set(
            groups[validation[~is_first_half]]
        )


def test_random_folds_are_stratified_and_disjoint():
    y = np.repeat([0, 1, 2], [500, 50, 1])
    split = split_frame(make_noise(551).with_columns(y=y))
    assert split.kind == "random"
    assert [np.bincount(y[fold.validation], minlength=3).tolist() for fold in split.folds] == [[100, 10, 0]] * 5
    assert len(np.unique([fold.validation for fold in split.folds])) == 550
    assert all(sorted([*fold.train, *fold.validation]) == list(range(551)) for fold in split.folds)


@pytest.mark.parametrize("originals", [make_noise(200, 1), make_categories(200, 25, 2)], ids=["continuous", "binary"])
def test_copies_are_held_out_together(originals):
    sources = RNG.permutation(600) % 200
    split = split_frame(originals[sources])
    assert split.kind == "group"
    assert_groups_are_whole(split, sources)
    assert split_frame(originals[sources], split="random").kind == "random"


def test_oversampled_rare_class_is_detected():
    frame = make_noise(5000).with_columns(y=np.arange(5000) < 10)
    assert split_frame(pl.concat([frame, frame[:10], frame[:10]])).kind == "group"


@pytest.mark.parametrize(
    "frame",
    [
        make_categories(900, 3, 3),
        make_categories(3000, 11, 2),
        make_categories(2000, 3, 8).to_dummies(["column_0", "column_1", "column_2"]),
    ],
    ids=["saturated", "sparse", "one-hot"],
)
def test_chance_repeats_keep_the_split_random(frame):
    assert frame.is_duplicated().mean() > 0.2 and split_frame(frame).kind == "random"


def test_groups_are_held_out_whole():
    customers = RNG.permutation(600) // 4
    assert_groups_are_whole(split_frame(make_noise(600).with_columns(customer_id=customers)), customers)


@pytest.mark.parametrize("has_groups", [False, True])
def test_each_period_is_later_than_its_training_rows(has_groups):
    days, customers = np.arange(900)[::-1] // 3, RNG.permutation(900) // 4
    frame = make_noise(900).with_columns(day=pl.Series(days).cast(pl.Date) + pl.duration(days=19_000))
    split = split_frame(frame.with_columns(customer_id=customers) if has_groups else frame, fraction=0.15)
    assert split.kind == "time" and len(split.folds) == 3
    assert all(days[fold.train].max() < days[fold.validation].min() for fold in split.folds)
    if has_groups:
        assert_groups_are_whole(split, customers)
    else:
        assert sorted(np.concatenate([fold.validation for fold in split.folds])) == list(range(270))
        assert split.horizon == 30 * 86_400


CLASSES, AMOUNTS = RNG.random(6000) < 0.02, RNG.lognormal(size=6000)


@pytest.mark.parametrize(
    ("y", "values", "is_leak"),
    [
        (CLASSES, np.where(CLASSES, RNG.choice(["price", "moved"], 6000), ""), True),
        (CLASSES, pl.Series(np.where(CLASSES, AMOUNTS, np.nan), nan_to_null=True), True),
        (AMOUNTS, np.round(1.19 * AMOUNTS, 2), True),
        (CLASSES, CLASSES + RNG.normal(0, 0.5, 6000), False),
        (AMOUNTS, AMOUNTS * RNG.lognormal(0, 0.3, 6000), False),
    ],
    ids=["category", "missing", "multiple", "strong predictor of classes", "strong predictor of amounts"],
)
def test_only_a_nearly_perfect_column_is_a_leak(y, values, is_leak):
    dataset, _ = load_frame(make_noise(6000).with_columns(y=pl.Series(y), suspect=pl.Series(values)))
    assert ["drop='suspect'" in warning.render() for warning in find_leaks(dataset, None)] == [True] * is_leak
