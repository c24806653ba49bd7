"""SPEC DATA: a network of relu layers whose weights are inline."""

import sys
from pathlib import Path

import numpy as np
import yaml

x = np.loadtxt(sys.argv[2], np.float32, delimiter=",", skiprows=1)
for layer in yaml.load(Path(sys.argv[1]).read_bytes(), yaml.CSafeLoader)["layers"]:
    z = x @ np.array(layer["weights"], np.float32) + np.array(layer["bias"], np.float32)
    x = np.maximum(z, 0)
exponentials = np.exp(z - z.max(axis=1, keepdims=True))
print(exponentials / exponentials.sum(axis=1, keepdims=True))
