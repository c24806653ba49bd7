"""Whether a model is evaluated as a classifier or as a regressor."""

from copy import copy, replace

from mlpcli.common.diagnostics import Diagnostic, MlpError, Option, create_notice
from mlpcli.common.formatting import format_count
from mlpcli.model.heads import Task
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn.activations import ACTIVATIONS
from mlpcli.nn.network import MLP


def assign_classes(pipeline: Pipeline, target_count: int, task: Task | None, diagnostics: list[Diagnostic]) -> Pipeline:
    """Check the task, and number the classes of a classifier that has no names for them, as PyTorch and Keras do."""
    last = pipeline.layers[-1]
    is_task_known = bool(pipeline.training or pipeline.classes)
    looks_like_classifier = target_count == 1 and (last.size > 1 or last.activation.to_probabilities is not None)
    is_classifier = bool(pipeline.classes) if is_task_known else looks_like_classifier
    model_task: Task = "classification" if is_classifier else "regression"
    if is_task_known and task not in (None, model_task):
        raise MlpError(t"{Option('task', task)} does not suit this model, which is for {model_task}")
    expected_count = 1 if (task or model_task) == "classification" else last.size
    if target_count != expected_count:
        expected = format_count(expected_count, "target")
        raise MlpError("the targets do not match the model", expected=expected, found=str(target_count))
    if is_task_known or (task or model_task) == "regression":
        return pipeline

    classes = [str(index) for index in range(max(2, last.size))]
    diagnostics.append(create_notice(f"the model's classes have no names, so they are taken to be 0 to {classes[-1]}"))
    if last.activation.name == "linear":
        last = copy(last)
        last.activation = ACTIVATIONS["softmax" if last.size > 1 else "sigmoid"]
        diagnostics.append(create_notice(f"its outputs are taken as logits, and passed through {last.activation}"))
    elif last.activation.to_probabilities is None:
        raise MlpError(f"a last layer of {last.activation} gives neither probabilities nor logits")
    network = MLP([*pipeline.layers[:-1], last])
    classifier = Pipeline.from_network(network, replace(pipeline.spec, classes=classes), pipeline.provenance)
    return replace(classifier, encoder=pipeline.encoder)
