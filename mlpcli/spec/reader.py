"""Reading of a spec from a file or from text."""

import codecs
import re
from pathlib import Path

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.limits import MAX_SPEC_BYTES
from mlpcli.spec.conversion import convert_document
from mlpcli.spec.document import find_line, parse_document
from mlpcli.spec.rules import check_spec
from mlpcli.spec.schema import InitKey, Spec
from mlpcli.spec.signatures import SIGNATURE_BYTES, check_spec_signature


def read_spec(path: Path) -> Spec:
    """Read and validate the spec at `path`, which is UTF-8, or UTF-16 with a byte order mark."""
    with path.open("rb") as file:
        content = file.read(MAX_SPEC_BYTES + 1)
    check_spec_signature(content[:SIGNATURE_BYTES], str(path))
    if len(content) > MAX_SPEC_BYTES:
        raise MlpError(
            f"the spec is larger than the limit of {MAX_SPEC_BYTES >> 20} MB",
            location=str(path),
            hint="keep large weights in a safetensors file, and name it with `weights:`",
        )
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as Windows PowerShell redirects
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        hint = "if it is a spec, save it as UTF-8"
        raise MlpError("this is not UTF-8 text", location=str(path), expected="a YAML spec", hint=hint) from None
    return parse_spec(text, str(path))


def parse_spec(text: str, name: str) -> Spec:
    """Parse and validate the YAML `text`. Errors refer to it as `name`."""
    document = parse_document(text, name)
    spec: Spec = convert_document(document, Spec, name)

    def locate(*path: str | int) -> str:
        keys = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        return f"{name}, line {find_line(document, *path)}, {keys[1:]}"

    check_spec(spec, locate)
    if spec.fill_missing is not None and not spec.has_weights:
        hint = "remove it: training fills in missing values itself"
        raise MlpError("only a spec with weights takes this key", location=locate("fill_missing"), hint=hint)
    return spec


def parse_init_option(text: str) -> InitKey:
    """Parse `text` as a value of the `init` key, or in the form `normal:0.1`, which needs no quotes in a shell."""
    as_yaml = re.sub(r"^\W*(\w+) *[:=(] *([^ )}]+)[ )}]*$", r"{\1: \2}", text)
    try:
        return convert_document(parse_document(as_yaml, "init"), InitKey, "init")
    except MlpError as error:
        raise MlpError(
            error.diagnostic.message,
            location=t"{Option('init')}",
            expected=error.diagnostic.expected,
            found=error.diagnostic.found,
            hint="give a name such as he_normal, or a scale as in normal:0.1",
        ) from None
