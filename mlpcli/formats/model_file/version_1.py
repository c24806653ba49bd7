"""Migration from format 1. The features keep their order and their arithmetic, so the outputs do not change."""

from itertools import pairwise

import msgspec
from msgspec import Struct

from mlpcli.encoders.categorical import CategoricalEncoder
from mlpcli.encoders.datetime import DatetimeEncoder
from mlpcli.encoders.features import (
    AnyFeature,
    BinFeature,
    CategoryFeature,
    MissingFeature,
    SoftClippedFeature,
    ValueFeature,
)
from mlpcli.encoders.identity import IdentityEncoder
from mlpcli.encoders.numeric import NumericEncoder
from mlpcli.encoders.signal import Signal, SignalFunction
from mlpcli.encoders.table import TableEncoder
from mlpcli.formats.model_file.document import Document, MemberDocument, VersionedDocument, create_damage_error
from mlpcli.model.heads import AnyHead, ClassificationHead, IdentityHead, RegressionHead
from mlpcli.model.training_summary import Score, TrainingSummary
from mlpcli.spec.schema import Spec
from mlpcli.tables.cell_formats import DateFormat, NumberFormat, TextFormat
from mlpcli.tables.table import LabelType


class _Signal(Struct):
    center: float
    scale: float
    edges: list[float] = []
    wave: SignalFunction = "value"
    period: float = 0.0


class _NumberColumn(Struct, tag="number"):
    name: str
    signals: list[_Signal]
    has_gaps: bool = False
    is_date: bool = False

    def migrate(self, soft_limit: float) -> NumericEncoder:
        features: list[AnyFeature] = [MissingFeature(source=len(self.signals))] if self.has_gaps else []
        for source, signal in enumerate(self.signals):
            features.append(
                SoftClippedFeature(soft_limit, source=source) if soft_limit else ValueFeature(source=source)
            )
            features += [BinFeature(low, high, source=source) for low, high in pairwise(signal.edges)]
        return (DatetimeEncoder if self.is_date else NumericEncoder)(
            name=self.name,
            features=tuple(features),
            format=DateFormat() if self.is_date else NumberFormat(),
            signals=tuple(Signal(signal.center, signal.scale, signal.wave, signal.period) for signal in self.signals),
            has_missing_flag=self.has_gaps,
        )


class _CategoricalColumn(Struct, tag="text"):
    name: str
    categories: list[str]
    shares: list[float]

    def migrate(self, soft_limit: float) -> CategoricalEncoder:
        features = tuple(CategoryFeature(code, frequency) for code, frequency in enumerate(self.shares))
        categories = tuple(self.categories)
        return CategoricalEncoder(name=self.name, features=features, format=TextFormat(), categories=categories)


class _Encoding(Struct):
    columns: list[_NumberColumn | _CategoricalColumn]
    soft_limit: float = 0.0


class _Trained(Struct):
    encoding: _Encoding
    targets: tuple[str, ...]
    baseline: tuple[float, ...]
    target_centers: tuple[float, ...] = ()
    target_scales: tuple[float, ...] = ()
    label_type: LabelType = "text"
    rows: int = 0
    fingerprint: str = ""
    scored_rows: int = 0
    scores: dict[str, Score] = {}


class _Document(VersionedDocument, forbid_unknown_fields=True):
    spec: Spec
    members: int = 1
    trained: _Trained | None = None


def migrate_document(text: str, tensor_count: int) -> Document:
    """Convert the JSON `text` of a format 1 file that holds `tensor_count` tensors."""
    old = msgspec.json.decode(text, type=_Document)
    spec, trained = old.spec, old.trained
    if old.members > tensor_count or not spec.inputs:
        raise create_damage_error("it has no inputs, or more members than tensors")
    members = [MemberDocument(spec.layers)] * old.members
    head: AnyHead = ClassificationHead(tuple(spec.classes)) if spec.classes else IdentityHead(spec.layers[-1].size)
    if trained is None:
        inputs = spec.inputs if isinstance(spec.inputs, int) else tuple(spec.inputs)
        return Document(1, "", spec, members, IdentityEncoder(inputs), head)

    if spec.classes:
        rarer_index = int(trained.baseline[-1:] <= trained.baseline[:1])
        head = ClassificationHead(tuple(spec.classes), trained.label_type, rarer_index)
    else:
        head = RegressionHead(trained.targets, trained.target_centers, trained.target_scales, spec.training.log_target)
    encoder = TableEncoder(tuple(column.migrate(trained.encoding.soft_limit) for column in trained.encoding.columns))
    training = TrainingSummary(
        trained.targets,
        trained.baseline,
        trained.rows,
        trained.fingerprint,
        scored_row_count=trained.scored_rows,
        scores=trained.scores,
    )
    return Document(1, "", spec, members, encoder, head, training)
