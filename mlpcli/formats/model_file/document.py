"""The JSON document of the current format, and the consistency of its parts."""

from msgspec import Struct

from mlpcli.common.diagnostics import MlpError
from mlpcli.encoders.features import BinFeature
from mlpcli.encoders.identity import IdentityEncoder
from mlpcli.encoders.table import TableEncoder
from mlpcli.model.heads import AnyHead, RegressionHead
from mlpcli.model.intervals import IntervalModel
from mlpcli.model.training_summary import TrainingSummary
from mlpcli.spec.rules import check_spec
from mlpcli.spec.schema import LayerSpec, Spec

FORMAT_VERSION = 2


class VersionedDocument(Struct):
    format_version: int


class MemberDocument(Struct, omit_defaults=True):
    layers: list[LayerSpec]
    weight: float = 1.0
    has_shortcut: bool = False


class Document(VersionedDocument, omit_defaults=True):
    checksum: str
    spec: Spec
    members: list[MemberDocument]
    encoder: TableEncoder | IdentityEncoder
    head: AnyHead
    training: TrainingSummary | None = None
    intervals: IntervalModel | None = None


def create_damage_error(reason: str) -> MlpError:
    return MlpError(f"the model file is damaged: {reason}", hint="copy, train or export it again")


def check_document(document: Document) -> None:
    """Raise an error if the parts of `document` contradict each other."""
    spec, encoder, head = document.spec, document.encoder, document.head
    check_spec(spec, lambda *_: "")
    if not spec.input_count or not document.members:
        raise create_damage_error("it has no inputs or no members")
    if isinstance(encoder, TableEncoder):
        features = [(feature, column) for column in encoder.columns for feature in column.features]
        if list(encoder.inputs) != spec.inputs or any(
            not 0 <= feature.source < column.width or (isinstance(feature, BinFeature) and feature.low >= feature.high)
            for feature, column in features
        ):
            raise create_damage_error("its encoder does not match its inputs")
    sizes = {len(head.output_names)}
    if training := document.training:
        sizes |= {len(training.baseline), len(training.mean_outputs or training.baseline)}
        if any(len(factor) != spec.input_count for factor in training.column_factors):
            raise create_damage_error("its column factors do not match its inputs")
    if isinstance(head, RegressionHead):
        sizes |= {len(head.centers), len(head.scales), *(member.layers[-1].size for member in document.members)}
    if len(sizes) > 1:
        raise create_damage_error("its targets do not match its last layer")
