import re
import time
import unicodedata
from copy import replace
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

import mlpcli
from mlpcli.encoders.base import FitContext
from mlpcli.encoders.registry import select_encoder_type
from mlpcli.encoders.table import fit_table_encoder
from mlpcli.encoders.text import covariates, ridge, scores, terms
from mlpcli.encoders.text.encoder import TextEncoder
from mlpcli.encoders.text.sparse import SparseBinaryMatrix, transpose_indices
from mlpcli.encoders.text.vocabulary import fit_vocabulary
from mlpcli.evaluation.drift import find_drifted_columns
from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.cell_formats import NumberFormat, TextFormat
from mlpcli.tables.loading import Column

CHINESE = "这个酒店的房间服务位置早餐我们觉得非常还是", ["很差", "很好"]
JAPANESE = "このホテルの部屋は駅から近くて朝食もありました", ["ひどい", "すばらしい"]
THAI = "โรงแรมนี้ห้องพักบริการอาหารเช้า", ["แย่มาก", "ดีมาก"]


def make_words(count, seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), rng.integers(4, 9))) for _ in range(count)]


FILLERS = make_words(150)


def make_reviews(row_count, seed=0, keywords=("awful", "great"), fillers=FILLERS, separator=" "):
    """Return texts of random words, and the index of the one of `keywords` that each text holds."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(keywords), size=row_count)
    words = ([*rng.choice(list(fillers), rng.integers(5, 12)), keywords[label]] for label in labels)
    return [separator.join(rng.permutation(one)) for one in words], labels


def make_column(texts, name="review"):
    return Column(name, TextFormat(), pl.Series(texts, dtype=pl.String))


def make_context(targets, fold_count=2, is_declared=True, **changes):
    """Fold i holds out the rows whose index is i modulo 4. Integer `targets` are classes."""
    rows, is_classes = np.arange(len(targets)), targets.dtype.kind == "i"
    context = FitContext(
        TrainingSpec(text=["review"] if is_declared else None),
        rows,
        [rows[rows % 4 != index] for index in range(fold_count)],
        targets if is_classes else targets.reshape(len(targets), -1),
        targets.max() + 1 if is_classes else 0,
        None,
        None,
        0,
    )
    return replace(context, **changes)


def transform_texts(encoder, texts):
    compact = np.empty((encoder.width, len(texts)), np.float32)
    encoder.transform(pl.Series(texts, dtype=pl.String), compact)
    return compact.T


def hash_texts(texts):
    return [
        row.tolist()
        for chunk in terms.iterate_terms(texts)
        for row in np.split(chunk.hashes, chunk.counts.cumsum()[:-1])
    ]


def compute_reference_hashes(text):
    """The definition of docs/text.md, in plain Python, for Latin, Cyrillic, Han, kana and Thai."""

    def hash_string(string):
        return sum(ord(one) * 0x9E3779B97F4A7C15 ** (index % 64 + 1) for index, one in enumerate(string))

    parts = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split()
    words = [
        hash_string(word) for word in ["\n", *re.findall(r"[0-9a-z\u00df-\u00f6\u0430-\u044f]+|\S", " ".join(parts))]
    ]
    pairs = [first * 0xBF58476D1CE4E5B9 + second for first, second in pairwise([*words, words[0]])]
    padded = " ".join(["", *parts, ""])
    starts = [start for start in range(len(padded) - 3) if start < 128 or "\u0e00" <= padded[start] <= "\u0e7f"]
    ngrams = [hash_string(padded[start : start + 4]) for start in starts]
    return sorted(
        {
            value % 2**64 // 2**33 * 2 + is_ngram
            for is_ngram, values in enumerate([words + pairs, ngrams])
            for value in values
        }
    )


@pytest.fixture(scope="module")
def review_encoder():
    texts, labels = make_reviews(400)
    return TextEncoder.fit(make_column(texts), make_context(labels)).encoder


@pytest.fixture(scope="module")
def review_model(tmp_path_factory):
    texts, labels = make_reviews(240)
    texts = [f"{text} says {name}" for text, name in zip(texts, make_words(240, seed=1), strict=True)]
    table = pl.DataFrame({"review": texts, "mood": np.array(["sad", "glad"])[labels]})
    path = tmp_path_factory.mktemp("text") / "review.safetensors"
    mlpcli.train(table, "mood", threads=1).save(path)
    return path


def test_hashes_are_fixed():
    assert hash_texts(["Tea!", "好茶", ""]) == [
        [774553918, 1102263141, 1127622924, 1155927189, 1697034472, 2528811331, 2747194042, 3044222972, 3542158224],
        [76477553, 774553918, 2322066644, 3271399746, 3485336630, 3554119654, 3941637760],
        [774553918, 2394125034],
    ]


@given(st.lists(st.text("abZ09 .,!'_\u2019\t\n\0\u00a0éÉßЖж好茶カกี้😀\ud800\uff21", max_size=40), max_size=5))
@example(["a" * 200, "ab " * 60 + "กกี้ก้กี", "", "x"])
def test_terms_match_the_reference(texts):
    assert hash_texts(texts) == [compute_reference_hashes(text) for text in texts]


def test_letter_case_spacing_and_unicode_form_are_ignored():
    first, *others = hash_texts(["café isn't open", " CAFÉ  isn\u2019t\r\nOPEN ", "cafe\u0301 isn't \uff4fpen"])
    assert others == [first, first]


def test_only_the_start_of_a_huge_cell_is_read():
    start = "a " * (terms.MAX_CHARACTERS // 2)
    assert hash_texts([start + "ignored"]) == hash_texts([start])


@pytest.mark.parametrize("operand_width", [1, 10_000])
def test_sparse_products_match_dense_products(operand_width):
    rng = np.random.default_rng(0)
    dense = rng.random((60, 40)) < rng.random((60, 1)) ** 3
    indices, counts = dense.nonzero()[1].astype(np.int32), dense.sum(axis=1)
    right, left = rng.normal(size=(40, 2, 3)), rng.normal(size=(60, 2))
    matrix = SparseBinaryMatrix(indices, counts, 40, operand_width)
    transpose = SparseBinaryMatrix(*transpose_indices(indices, counts, 40), 60, operand_width)
    assert counts.min() == 0
    np.testing.assert_allclose(matrix.multiply(right), np.tensordot(dense, right, 1), atol=1e-12)
    np.testing.assert_allclose(transpose.multiply(left), dense.T @ left, atol=1e-12)


def test_ridge_matches_scikit_learn(monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", (8.0, 1.0))
    monkeypatch.setattr(covariates, "_PENALTY", 1.0)
    monkeypatch.setattr(ridge, "_STEPS_PER_PENALTY", 25)
    monkeypatch.setattr(ridge, "_MIN_RELEVANCE", 1e6)  # makes the penalty the same for all terms
    texts, labels = make_reviews(120)
    (chunk,), rows = terms.iterate_terms(texts), np.arange(120)
    vocabulary = fit_vocabulary(chunk, rows, None, 10_000)
    matrix, idfs = vocabulary.create_matrix(chunk), vocabulary.idf_array[:-1]
    rng = np.random.default_rng(0)
    weights, other = rng.uniform(0.2, 2, (2, 120, 1)).astype(np.float32)
    y = (labels[:, None] + 3 * other).astype(np.float32)
    solver = ridge.RidgeSolver(matrix, idfs, np.hstack([np.ones_like(other), other]), 3)
    fit = solver.fit(y, weights, rows % 3, None).get_fold(0, rows)

    dense = np.zeros((120, len(idfs) + 1))
    dense[rows.repeat(matrix.counts), matrix.indices] = 1
    x = np.hstack([dense[:, :-1] * idfs / matrix.norms[:, None], other])
    models = [Ridge(1.0).fit(x[rows % 3 != i], y[rows % 3 != i, 0], weights[rows % 3 != i, 0]) for i in range(3)]
    predictions = np.array([model.predict(x) for model in models])
    np.testing.assert_allclose(fit.predictions[:, 0], predictions[rows % 3, rows], atol=1e-3)
    expected = np.mean([model.coef_[:-1] for model in models], axis=0)
    np.testing.assert_allclose(fit.coefficients[:, 0] / idfs, expected, atol=1e-3)


def test_text_is_judged_by_what_it_adds_to_the_other_columns():
    texts, labels = make_reviews(400)
    size = np.random.default_rng(1).integers(2, size=400)

    def fit_beside(values, y):
        columns = [make_column(texts), Column("size", NumberFormat(), values.astype(float))]
        return fit_table_encoder(columns, make_context((y - y.mean()) / y.std(), is_declared=False))

    hidden = fit_beside(size, labels + 30.0 * size)
    assert hidden.encoder.inputs == ("review", "size") and np.corrcoef(hidden.compact[:, 0], labels)[0, 1] > 0.8
    assert fit_beside(labels, labels + np.random.default_rng(2).normal(size=400)).encoder.inputs == ("size",)


def test_scores_are_calibrated_log_odds():
    texts, labels = make_reviews(1_200, keywords=("awful", "fair", "great"))
    labels = (np.random.default_rng(1).random(1_200) < np.array([0.05, 0.2, 0.7])[labels]).astype(int)
    context = make_context(labels)
    rows, fit = context.fold_rows[0], TextEncoder.fit(make_column(texts), context)
    oracle = LogisticRegression(alpha=1e-9).fit(fit.cross_fitted[0, rows, None], labels[rows])
    prior = labels[rows].mean()
    assert (oracle.coef_.item(), oracle.intercept_.item()) == pytest.approx((1, np.log(prior / (1 - prior))), abs=0.02)


def test_regression_is_as_accurate_as_tfidf():
    rng = np.random.default_rng(0)
    choices = rng.integers(len(FILLERS), size=(900, 8))
    texts = [" ".join(FILLERS[index] for index in row) for row in choices]
    y = rng.normal(size=(len(FILLERS), 2))[choices].sum(axis=1) / 3 + 0.3 * rng.normal(size=(900, 2))
    y -= y[:600].mean(axis=0)
    encoder = TextEncoder.fit(make_column(texts[:600]), make_context(y[:600], fold_count=4)).encoder
    predicted = transform_texts(encoder, texts[600:])[:, :-1].reshape(300, 4, 2).mean(axis=1)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2)).fit(texts[:600])
    x_train, x_test = vectorizer.transform(texts[:600]), vectorizer.transform(texts[600:])
    errors = [np.std(Ridge(alpha).fit(x_train, y[:600]).predict(x_test) - y[600:]) for alpha in (0.01, 0.1, 1)]
    assert np.sqrt(np.mean((predicted - y[600:]) ** 2)) < 1.05 * min(errors)


@pytest.mark.parametrize(("characters", "keywords"), [CHINESE, JAPANESE, THAI])
def test_scripts_without_spaces_are_detected_and_learned(characters, keywords):
    texts, labels = make_reviews(500, keywords=keywords, fillers=characters, separator="")
    column = make_column(texts[:400], "x")
    assert select_encoder_type(column, TrainingSpec()) is TextEncoder
    encoder = TextEncoder.fit(column, make_context(labels[:400])).encoder
    assert ((transform_texts(encoder, texts[400:])[:, 0] > 0) == labels[400:]).mean() > 0.95


@pytest.mark.parametrize("max_class_scores", [256, 8])
def test_many_classes_are_separated(monkeypatch, max_class_scores):
    monkeypatch.setattr(scores, "_MAX_CLASS_SCORES", max_class_scores)
    monkeypatch.setattr(scores, "_MAX_CODE_LENGTH", 16)
    texts, labels = make_reviews(800, keywords=make_words(20, seed=2))
    fit = TextEncoder.fit(make_column(texts[:600]), make_context(labels[:600], fold_count=1))
    assert fit.encoder.width == 1 + (20 if max_class_scores == 256 else 16)
    decoder = LogisticRegression().fit(fit.cross_fitted.T, labels[:600])
    assert decoder.score(transform_texts(fit.encoder, texts[600:]), labels[600:]) > 0.9


def test_fold_does_not_read_its_held_out_targets():
    texts, labels = make_reviews(200)
    changed = np.where(np.arange(200) % 4 == 0, 1 - labels, labels)
    first, second = (TextEncoder.fit(make_column(texts), make_context(one)) for one in (labels, changed))
    assert [(feature.source, feature.fold) for feature in first.encoder.features] == [(0, 0), (1, 1), (2, None)]
    assert (first.cross_fitted[0] == second.cross_fitted[0]).all()
    assert (first.cross_fitted[1] != second.cross_fitted[1]).any()


@pytest.mark.parametrize("copy_count", [1, 4])
def test_noise_is_not_memorized(copy_count):
    groups = np.arange(300).repeat(copy_count)
    column = make_column(np.array(make_reviews(300)[0])[groups].tolist())
    noise = np.random.default_rng(3).normal(size=300)[groups]
    fold_rows = [np.flatnonzero(groups % 4 != index) for index in range(2)]
    context = make_context(noise, groups=groups, fold_rows=fold_rows)
    assert np.abs(TextEncoder.fit(column, context).cross_fitted[:2] @ noise).max() < 0.1 * noise @ noise
    assert TextEncoder.fit(column, replace(context, settings=TrainingSpec())) is None


def test_text_is_kept_with_few_groups():
    texts, labels = make_reviews(300)
    assert TextEncoder.fit(make_column(texts), make_context(labels, is_declared=False, groups=np.arange(300) % 3))


def test_weights_decide_between_contradicting_rows():
    texts, labels = make_reviews(400)
    is_flipped = np.arange(400) >= 120
    context = make_context(np.where(is_flipped, 1 - labels, labels), weights=np.where(is_flipped, 0.05, 3.0))
    awful, great = transform_texts(TextEncoder.fit(make_column(texts), context).encoder, ["awful", "great"])[:, 0]
    assert awful < 0 < great


def test_expired_deadline_still_gives_a_model(review_encoder):
    texts, labels = make_reviews(400)
    encoder = TextEncoder.fit(make_column(texts), make_context(labels, deadline=time.monotonic() - 1)).encoder
    assert encoder.weights != review_encoder.weights
    assert ((transform_texts(encoder, texts)[:, 0] > 0) == labels).mean() > 0.9


@pytest.mark.parametrize("texts", [["a", "b"], ["", ""], ["same words"] * 8, ["one", "two", "", "one two"]])
@pytest.mark.parametrize("dtype", [int, float])
def test_degenerate_declared_column_gives_finite_values(texts, dtype):
    rows = np.arange(len(texts))
    with np.errstate(over="raise", divide="raise", invalid="raise"):
        fit = TextEncoder.fit(make_column(texts), make_context((rows % 2).astype(dtype), fold_rows=[rows]))
    assert np.isfinite(fit.cross_fitted).all() and np.isfinite(transform_texts(fit.encoder, ["new", None])).all()


@pytest.mark.parametrize(
    ("row_count", "is_one_group", "is_stored"), [(2, False, False), (3, False, True), (9, True, False)]
)
def test_rare_terms_are_not_stored(row_count, is_one_group, is_stored):
    texts, labels = make_reviews(100)
    texts[:row_count] = [f"{text} Åsa Öqvist" for text in texts[:row_count]]
    groups = np.arange(100).clip(row_count - 1) if is_one_group else None
    encoder = TextEncoder.fit(make_column(texts), make_context(labels, groups=groups)).encoder
    private = set(hash_texts(["Åsa Öqvist"])[0]).difference(*hash_texts(texts[row_count:]))
    assert len(private) > 8
    assert bool(private.intersection(np.frombuffer(encoder.vocabulary.hashes, "<u4").tolist())) == is_stored


def test_row_has_the_same_bits_alone_as_among_others(review_encoder):
    texts = [*make_reviews(3_000, seed=1)[0], "great " * 500, "好茶 😀", "unknown"]
    compact = transform_texts(review_encoder, texts)
    for row in [*range(0, 3_000, 111), -3, -2, -1]:
        assert transform_texts(review_encoder, [texts[row]])[0].tolist() == compact[row].tolist()
        assert review_encoder.transform_cell(texts[row]) == compact[row].tolist()


def test_missing_cell_is_reported_unless_training_had_some(review_encoder):
    cells, out = pl.Series(["great", None, " "]), np.empty((3, 3), np.float32)
    ((kind, mask),) = review_encoder.transform(cells, out)
    assert (kind, mask.tolist()) == ("missing", [False, True, True])
    assert review_encoder.transform_cell(" ") is None and review_encoder.transform_cell(None) is None

    texts, labels = make_reviews(200)
    texts = [text if label else "" for text, label in zip(texts, labels, strict=True)]
    encoder = TextEncoder.fit(make_column(texts), make_context(labels)).encoder
    assert encoder.transform(cells, out) == [] and out[0, 1] == out[0, 2] < -2


def test_drift_is_found_only_in_other_text(review_encoder):
    def has_drifted(texts):
        return bool(find_drifted_columns([review_encoder], [review_encoder.count_bins(pl.Series(texts))], 400))

    assert not has_drifted(make_reviews(400)[0]) and not has_drifted(make_reviews(400, seed=1)[0])
    assert has_drifted(make_reviews(400, fillers=make_words(150, seed=5))[0])
    assert has_drifted([" ".join(text.split()[:2]) for text in make_reviews(400)[0]])


def test_inconsistent_stored_form_is_refused(review_encoder):
    document = msgspec.to_builtins(review_encoder)
    assert msgspec.convert(document, TextEncoder) == review_encoder
    with pytest.raises(msgspec.ValidationError, match="do not match"):
        msgspec.convert(document | {"weights": "AAAA"}, TextEncoder)


@pytest.mark.parametrize(
    ("name", "template", "expected"),
    [
        ("x", "the {a} was very {b}, and {c} too", True),
        ("x", "The {A} of {B} and the {C}", True),
        ("jobTitle", "{A} {B}", True),
        ("email_body", "please write to {a}@example.com about the {b} that we sent you on {n} May", True),
        ("name", "Sunny {a} with a {b} near the {c}", True),
        ("x", "{A} {B}", False),
        ("x", "{a} {b} {c}", False),
        ("x", "{A}, Mrs. {B} ({C} {A})", False),
        ("x", "{A} {C} van der {B}", False),
        ("author", "{A} {B} and {C}", False),
        ("notes", "{a}.{b}@example.com", False),
        ("x", "{A} {B} <{a}@example.com>", False),
        ("details", "{n} {A} Street, {B}, IL 60{n}", False),
        ("x", "{A}straße {n}, 10{n} {B} am {C}", False),
        ("x", "北京市海淀区中关村大街{n}号", False),
        ("billing_address", "the {a} farm, near {b}, by the {c}", False),
        ("description", "ORD-{n}-{a}", False),
        ("x", "https://example.com/{a}/{b}/{c}?id={n}", False),
        ("comment", "a category with a very long name, which is number {digit} of ten", False),
    ],
)
def test_detection(name, template, expected):
    triples = np.reshape(make_words(600), (200, 3)).tolist()
    texts = [
        template.format(a=a, b=b, c=c, A=a.title(), B=b.title(), C=c.title(), n=100 + index, digit=index % 10)
        for index, (a, b, c) in enumerate(triples)
    ]
    assert (select_encoder_type(make_column(texts, name), TrainingSpec()) is TextEncoder) == expected


def test_settings_override_detection():
    assert TextEncoder.accepts(make_column(["a", "b"]), TrainingSpec(text=["review"]))
    assert not TextEncoder.accepts(make_column(make_reviews(100)[0]), TrainingSpec(categorical=["review"]))


def test_model_predicts_from_text_and_stores_none_of_it(review_model, run_mlp, write_file):
    texts, labels = make_reviews(100, seed=1)
    path = write_file("new.csv", pl.DataFrame({"review": texts}).write_csv())
    predicted = run_mlp("forward", review_model, path, "--format", "csv").frame["prediction"]
    assert ((predicted == "glad").to_numpy() == labels).mean() > 0.95
    content = review_model.read_bytes()
    assert not [word for word in [*FILLERS, *make_words(240, seed=1)] if len(word) > 5 and word.encode() in content]


def test_onnx_export_names_the_text_column(review_model, run_mlp, tmp_path):
    assert "free text of column 'review'" in run_mlp("export", review_model, "-o", "out.onnx", status=1).stderr
    assert not (tmp_path / "out.onnx").exists()
