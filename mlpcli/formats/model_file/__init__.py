"""Our model file: safetensors, with one JSON document as its metadata. docs/model-file.md specifies it."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from mlpcli.common.diagnostics import MlpError, add_error_location
from mlpcli.formats.model_file.checksum import BLANK_CHECKSUM, insert_checksum, verify_checksum
from mlpcli.formats.model_file.document import (
    FORMAT_VERSION,
    Document,
    MemberDocument,
    VersionedDocument,
    check_document,
    create_damage_error,
)
from mlpcli.formats.state_dict import create_bare_state_dict_error, network_from_tensors, network_to_tensors
from mlpcli.formats.tensors import TensorFile, encode_tensors
from mlpcli.model.builder import describe_network
from mlpcli.model.ensemble import Ensemble, Member
from mlpcli.model.pipeline import Pipeline, Provenance
from mlpcli.nn import Array

_METADATA_KEY = "mlp"


def encode_pipeline(pipeline: Pipeline) -> bytes:
    """Return the model file of `pipeline`, in the current format."""
    tensors: dict[str, Array] = {}
    members = []
    for index, member in enumerate(pipeline.ensemble.members):
        prefix = _get_prefix(index, len(pipeline.ensemble.members))
        tensors |= network_to_tensors(member.network, prefix)
        if member.shortcut is not None:
            tensors[f"{prefix}shortcut.weight"] = member.shortcut.T
        layers = describe_network(member.network, replace(pipeline.spec, layers=[])).layers
        members.append(MemberDocument(layers, member.weight, member.shortcut is not None))
    document = Document(
        FORMAT_VERSION,
        BLANK_CHECKSUM,
        pipeline.spec,
        members,
        pipeline.encoder,
        pipeline.head,
        pipeline.training,
        pipeline.intervals,
    )
    return insert_checksum(encode_tensors(tensors, {_METADATA_KEY: msgspec.json.encode(document).decode()}))


def read_pipeline(path: Path) -> Pipeline:
    """Read a model file of any released format."""
    file = TensorFile(path)
    if _METADATA_KEY not in file.metadata:
        raise create_bare_state_dict_error(file)
    with add_error_location(str(path)):
        return _decode_file(file, path.read_bytes(), path)


def decode_pipeline(content: bytes) -> Pipeline:
    """Invert `encode_pipeline`."""
    return _decode_file(TensorFile.from_bytes(content, "the model"), content, None)


def _decode_file(file: TensorFile, content: bytes, path: Path | None) -> Pipeline:
    document = _decode_document(file.metadata[_METADATA_KEY], content, len(file.shapes))
    check_document(document)
    spec, feature_count, unused = document.spec, document.encoder.feature_count, set(file.shapes)

    def read_tensor(name: str, shape: tuple[int, ...]) -> Array:
        if file.shapes.get(name) != shape:
            raise create_damage_error(f"{name!r} should have shape {shape}, not {file.shapes.get(name, 'be absent')}")
        unused.discard(name)
        return file.read(name)

    members = []
    for index, stored in enumerate(document.members):
        prefix, shortcut = _get_prefix(index, len(document.members)), None
        network = network_from_tensors(read_tensor, replace(spec, layers=stored.layers), feature_count, prefix)
        if stored.has_shortcut:
            shape = (stored.layers[-1].size, feature_count)
            shortcut = read_tensor(f"{prefix}shortcut.weight", shape).T.astype(spec.dtype, order="C")
        members.append(Member(network, stored.weight, shortcut))
    if unused:
        raise create_damage_error("it holds tensors that no layer uses")

    source = "training" if document.training else path.name if path else "the model file"
    provenance = Provenance((source,) * len(members[0].network.layers), paths=(path,) if path else ())
    ensemble = Ensemble(tuple(members))
    return Pipeline(spec, document.encoder, ensemble, document.head, provenance, document.training, document.intervals)


def _decode_document(text: str, content: bytes, tensor_count: int) -> Document:
    try:
        version = msgspec.json.decode(text, type=VersionedDocument).format_version
        if version > FORMAT_VERSION:
            raise MlpError(
                "the model file was written by a newer mlp",
                expected=f"format version {FORMAT_VERSION}",
                found=f"version {version}",
                hint="upgrade mlp",
            )
        if version == 1:
            from mlpcli.formats.model_file.version_1 import migrate_document

            return migrate_document(text, tensor_count)
        verify_checksum(content)
        return msgspec.json.decode(text, type=Document)
    except msgspec.DecodeError as error:
        raise create_damage_error(str(error)[:200]) from None


def _get_prefix(member_index: int, member_count: int) -> str:
    """Several members are named as in a torch.nn.ModuleList."""
    return f"{member_index}." if member_count > 1 else ""
