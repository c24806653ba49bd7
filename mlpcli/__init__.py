"""Build, run, explain and train multi-layer perceptrons."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlpcli.api.model import Model, load, train
    from mlpcli.common.diagnostics import MlpError
    from mlpcli.nn.layer import DenseLayer
    from mlpcli.nn.network import MLP

__version__ = "0.2.0"
__all__ = ["MLP", "DenseLayer", "MlpError", "Model", "load", "train"]

_MODULES = {"MLP": "nn.network", "DenseLayer": "nn.layer", "MlpError": "common.diagnostics"}


def __getattr__(name: str) -> object:
    # Imported on first use, so that the command can set thread counts before NumPy loads.
    if name not in __all__:
        raise AttributeError(f"module 'mlpcli' has no attribute {name!r}")
    return getattr(import_module(f"mlpcli.{_MODULES.get(name, 'api.model')}"), name)
