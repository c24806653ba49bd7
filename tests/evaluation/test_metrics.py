import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle

from mlpcli.evaluation.metrics import compute_metrics
from mlpcli.evaluation.predictions import ClassPredictions, RegressionPredictions
from mlpcli.evaluation.scores import compute_scores
from mlpcli.model.heads import ClassificationHead

with_and_without_weights = pytest.mark.parametrize("weights", [None, np.random.default_rng(1).integers(0, 9, 300) / 4])


def create_class_predictions(y_true, probabilities, weights=None, positive_index=1, threshold=None):
    probabilities = np.array(probabilities)
    head = ClassificationHead(tuple("abcde"[: probabilities.shape[1]]), positive_index=positive_index)
    return ClassPredictions(np.array(y_true), probabilities, weights, head, threshold)


def sample_tied_probabilities(class_count):
    rng = np.random.default_rng(0)
    y_true = rng.integers(0, class_count, 300)
    return y_true, softmax(np.eye(class_count)[y_true] + rng.integers(0, 3, (300, class_count)), axis=1).round(12)


@with_and_without_weights
def test_multiclass_metrics_match_scikit_learn(weights):
    y_true, probabilities = sample_tied_probabilities(5)
    y_pred, predictions = probabilities.argmax(axis=1), create_class_predictions(y_true, probabilities, weights)
    expected = {
        "accuracy": oracle.accuracy_score(y_true, y_pred, sample_weight=weights),
        "log_loss": oracle.log_loss(y_true, probabilities, sample_weight=weights),
        "f1_macro": oracle.f1_score(y_true, y_pred, average="macro", sample_weight=weights),
        "roc_auc": oracle.roc_auc_score(y_true, probabilities, multi_class="ovr", sample_weight=weights),
    }
    assert compute_metrics(predictions) == pytest.approx(expected)
    assert predictions.confusion_matrix == pytest.approx(oracle.confusion_matrix(y_true, y_pred, sample_weight=weights))


@with_and_without_weights
@pytest.mark.parametrize("positive_index", [0, 1])
@pytest.mark.parametrize("threshold", [0.2, 0.5])
def test_binary_metrics_match_scikit_learn(weights, positive_index, threshold):
    y_true, probabilities = sample_tied_probabilities(2)
    is_positive, scores = y_true == positive_index, probabilities[:, positive_index]
    expected = {
        "accuracy": oracle.accuracy_score(is_positive, scores >= threshold, sample_weight=weights),
        "log_loss": oracle.log_loss(y_true, probabilities, sample_weight=weights),
        "f1_macro": oracle.f1_score(is_positive, scores >= threshold, average="macro", sample_weight=weights),
        "roc_auc": oracle.roc_auc_score(is_positive, scores, sample_weight=weights),
        "precision": oracle.precision_score(is_positive, scores >= threshold, sample_weight=weights),
        "recall": oracle.recall_score(is_positive, scores >= threshold, sample_weight=weights),
        "average_precision": oracle.average_precision_score(is_positive, scores, sample_weight=weights),
    }
    predictions = create_class_predictions(y_true, probabilities, weights, positive_index, threshold)
    assert compute_metrics(predictions) == pytest.approx(expected)


@with_and_without_weights
@pytest.mark.parametrize("target_count", [1, 3])
def test_regression_metrics_match_scikit_learn(weights, target_count):
    y_true, errors = np.random.default_rng(0).normal(size=(2, 300, target_count)) * np.arange(1, target_count + 1)
    y_true[:, 2:] = 7
    y_pred = y_true + errors + 0.3
    expected = {
        "rmse": oracle.root_mean_squared_error(y_true, y_pred, sample_weight=weights),
        "mae": oracle.mean_absolute_error(y_true, y_pred, sample_weight=weights),
        "r2": oracle.r2_score(y_true, y_pred, sample_weight=weights),
    }
    assert compute_metrics(RegressionPredictions(y_true, y_pred, weights)) == pytest.approx(expected)


def test_undefined_metrics_are_omitted():
    without_positives = compute_metrics(create_class_predictions([0, 0], [[0.2, 0.8], [0.6, 0.4]]))
    assert set(without_positives) == {"accuracy", "log_loss", "f1_macro", "precision"}
    assert set(compute_metrics(RegressionPredictions(np.array([[1.0]]), np.array([[2.0]]), None))) == {"rmse", "mae"}


@pytest.mark.parametrize("row_count", [400, 40_000])
def test_standard_error_matches_the_binomial_formula(row_count):
    y_true = (np.random.default_rng(0).random(row_count) < 0.8).astype(int)
    predictions = create_class_predictions(y_true, np.tile([0.1, 0.9], (row_count, 1)))
    accuracy = compute_scores(predictions, np.array([0.6, 0.4]))["accuracy"]
    assert accuracy.standard_error == pytest.approx(np.sqrt(0.8 * 0.2 / row_count), rel=0.4)
    assert accuracy.baseline == pytest.approx(1 - accuracy.value)
