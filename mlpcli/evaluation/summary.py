"""The properties of a model that `inspect` shows. The encoded names are the keys of its JSON."""

from collections.abc import Sequence
from copy import replace
from itertools import repeat

import numpy as np
from msgspec import Struct, field

from mlpcli.encoders.table import TableEncoder
from mlpcli.evaluation.activation_statistics import LayerStatistics
from mlpcli.evaluation.network_warnings import find_activation_problems, find_design_problems
from mlpcli.model.builder import list_layer_weights, to_shortest_floats
from mlpcli.model.pipeline import Pipeline
from mlpcli.model.training_summary import Score, SplitKind
from mlpcli.nn.layer import DenseLayer


class LayerSummary(Struct, frozen=True, omit_defaults=True):
    input_count: int = field(name="inputs")
    size: int
    activation: str
    parameter_count: int = field(name="parameters")
    weight_source: str = field(name="weights")
    activation_parameter: float | None = None
    norm: str | None = None
    norm_epsilon: float | None = None
    mean: float | None = None
    standard_deviation: float | None = field(default=None, name="spread")
    signal: float | None = None
    dead_fraction: float | None = field(default=None, name="dead")
    saturated_fraction: float | None = field(default=None, name="saturated")
    weight_matrix: list[list[float]] | None = None
    """[inputs, size]. This and the next two are set only on request."""
    bias: list[float] | None = None
    norm_state: dict[str, list[float]] | None = None

    @property
    def activation_label(self) -> str:
        return self.activation + ("" if self.activation_parameter is None else f"({self.activation_parameter:g})")


class ColumnSummary(Struct, frozen=True):
    name: str
    encoding: str
    feature_count: int = field(name="inputs")


class ModelSummary(Struct, frozen=True, omit_defaults=True):
    inputs: int | tuple[str, ...]
    layers: list[LayerSummary]
    """Of the first member"""
    member_count: int = field(name="members")
    parameter_count: int = field(name="parameters")
    byte_count: int = field(name="bytes")
    multiply_adds: int
    dtype: str
    output: str
    warnings: list[str]
    row_count: int | None = field(default=None, name="rows")
    """On which the activation statistics were measured"""
    classes: list[str] = []
    columns: list[ColumnSummary] = []
    training_row_count: int | None = field(default=None, name="training_rows")
    split: SplitKind | None = None
    split_description: str = ""
    validation: dict[str, Score] = {}
    fill_missing: list[float] | None = None
    feature_names: list[str] | None = field(default=None, name="features")
    """The names of the rows of the first `weight_matrix`. This and the next are set only on request."""
    shortcut_matrix: list[list[float]] | None = None


def summarize_model(
    pipeline: Pipeline, statistics: Sequence[LayerStatistics] = (), include_weights: bool = False
) -> ModelSummary:
    """Describe `pipeline`, with the `statistics` of each layer if there was data, and the first member's weights."""
    members, training, provenance = pipeline.ensemble.members, pipeline.training, pipeline.provenance
    problems = find_activation_problems(statistics)
    init = pipeline.layers[0].activation.default_init
    if problems and provenance.is_random and init not in provenance.weight_sources:
        problems[-1] += f"; compare with the init {init}"
    layers = list(
        map(_summarize_layer, pipeline.layers, provenance.weight_sources, statistics or repeat(None), strict=False)
    )
    shortcut = members[0].shortcut
    return ModelSummary(
        inputs=pipeline.inputs,
        layers=list(map(_add_weights, layers, pipeline.layers, strict=True)) if include_weights else layers,
        member_count=len(members),
        parameter_count=pipeline.parameter_count,
        byte_count=pipeline.parameter_count * np.dtype(pipeline.spec.dtype).itemsize,
        multiply_adds=pipeline.ensemble.projection_matrix.size
        + sum(layer.weights.size for member in members for layer in member.network.layers[1:]),
        dtype=pipeline.spec.dtype,
        output=pipeline.head.describe(pipeline.layers[-1]),
        warnings=[*find_design_problems(members[0].network), *problems],
        row_count=statistics[0].row_count if statistics else None,
        classes=list(pipeline.classes),
        columns=summarize_columns(pipeline),
        training_row_count=training.row_count if training else None,
        split=training.split if training else None,
        split_description=training.split_description if training else "",
        validation=dict(training.scores) if training else {},
        fill_missing=pipeline.spec.fill_missing,
        feature_names=pipeline.encoder.feature_names if include_weights else None,
        shortcut_matrix=to_shortest_floats(shortcut) if include_weights and shortcut is not None else None,
    )


def summarize_columns(pipeline: Pipeline) -> list[ColumnSummary]:
    """Describe how each input column of a trained model is read and encoded."""
    encoders = pipeline.encoder.columns if isinstance(pipeline.encoder, TableEncoder) else ()
    return [ColumnSummary(encoder.name, encoder.describe(), len(encoder.features)) for encoder in encoders]


def _summarize_layer(layer: DenseLayer, weight_source: str, statistics: LayerStatistics | None) -> LayerSummary:
    activation = layer.activation
    measures = ("mean", "standard_deviation", "signal", "dead_fraction", "saturated_fraction") if statistics else ()
    return LayerSummary(
        layer.inputs,
        layer.size,
        activation.name,
        layer.parameter_count,
        weight_source,
        activation.parameter if activation.takes_parameter else None,
        layer.norm.name if layer.norm else None,
        layer.norm.epsilon if layer.norm else None,
        **{name: getattr(statistics, name) for name in measures},
    )


def _add_weights(summary: LayerSummary, layer: DenseLayer) -> LayerSummary:
    weights, bias, norm_state = list_layer_weights(layer)
    return replace(summary, weight_matrix=weights, bias=bias, norm_state=norm_state)
