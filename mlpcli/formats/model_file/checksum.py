"""The SHA-256 of a whole model file, computed with its own digits set to zeros."""

import hashlib

from mlpcli.formats.model_file.document import create_damage_error

BLANK_CHECKSUM = "0" * 64
_MARKER = rb"\"checksum\":\""  # as it appears inside the JSON string of the metadata, ahead of any user text


def insert_checksum(content: bytes) -> bytes:
    """Return `content` with its blank checksum filled in."""
    return content.replace(_MARKER + BLANK_CHECKSUM.encode(), _MARKER + hashlib.sha256(content).hexdigest().encode(), 1)


def verify_checksum(content: bytes) -> None:
    """Raise an error if any byte of `content` has changed since `insert_checksum`."""
    start = content.find(_MARKER) + len(_MARKER)
    stop, view = start + len(BLANK_CHECKSUM), memoryview(content)
    digest = hashlib.sha256(view[:start])
    digest.update(BLANK_CHECKSUM.encode())
    digest.update(view[stop:])
    if digest.hexdigest().encode() != content[start:stop]:
        raise create_damage_error("its checksum does not match its content")
