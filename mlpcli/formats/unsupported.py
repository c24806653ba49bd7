"""Advice for files that are given as a model but are never opened."""

from pathlib import Path

from mlpcli.common.diagnostics import MlpError

_TORCH_LINES = [
    "# PyTorch, as ONNX or as a state dict in safetensors",
    'torch.onnx.export(model.eval(), (example_rows,), "model.onnx")',
    'safetensors.torch.save_file(model.state_dict(), "weights.safetensors")',
]
_SKLEARN_LINES = [
    "# scikit-learn, as ONNX",
    'onnx.save(skl2onnx.to_onnx(model, example_rows.astype("float32")), "model.onnx")',
]
_FRAMEWORK_FORMATS = {
    (".pt", ".pth", ".ckpt", ".bin"): ("a PyTorch pickle, which could run code,", _TORCH_LINES),
    (".pkl", ".pickle", ".joblib"): ("a pickle, which could run code,", _SKLEARN_LINES + _TORCH_LINES),
    (".keras", ".h5"): ("a Keras file", ['model.export("model.onnx", format="onnx")']),
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".npy", ".xlsx", ".xls", ".ods", ".jsonl", ".ndjson")


def check_model_suffix(path: Path) -> None:
    """Raise an error if the suffix of `path` is that of a table, a pickle, or a framework's private format."""
    suffix = path.suffix.lower()
    if suffix in _TABLE_SUFFIXES:
        raise MlpError("this is a table, not a model", location=str(path), hint="give the model first, then the data")
    for suffixes, (description, lines) in _FRAMEWORK_FORMATS.items():
        if suffix in suffixes:
            hint = "in the program that made the model, save it with these lines\n\n" + "\n".join(lines)
            raise MlpError(f"{description} is never opened", location=str(path), hint=hint)
