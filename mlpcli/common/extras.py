"""Optional dependencies."""

from importlib.util import find_spec

from mlpcli.common.diagnostics import Message, MlpError

_MODULES = {
    "onnx": ["onnx"],
    "plot": ["matplotlib", "jinja2"],
    "serve": ["starlette", "uvicorn", "httptools"],
    "sklearn": ["sklearn"],
}


def require_extra(extra: str, feature: Message) -> None:
    """Raise an error that names `feature` unless the packages of `extra` are installed."""
    if not all(map(find_spec, _MODULES[extra])):
        raise MlpError(
            t"{feature} needs the '{extra}' extra, which is not installed",
            hint=f'run pip install ".[{extra}]" in a clone of mlp',
        )
