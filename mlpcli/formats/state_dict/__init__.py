"""PyTorch state dicts."""

from mlpcli.formats.state_dict.draft import create_bare_state_dict_error
from mlpcli.formats.state_dict.reader import read_state_dict
from mlpcli.formats.state_dict.sequential import network_from_tensors, network_to_tensors

__all__ = ["create_bare_state_dict_error", "network_from_tensors", "network_to_tensors", "read_state_dict"]
