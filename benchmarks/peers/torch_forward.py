"""MODEL DATA OUTPUT: pandas reads in chunks, PyTorch runs them, and pandas writes."""

import sys

import pandas as pd
import torch
from torch_model import load_network

network = load_network(sys.argv[1])
with open(sys.argv[3], "w") as file, torch.inference_mode():
    for index, chunk in enumerate(pd.read_csv(sys.argv[2], dtype="float32", chunksize=65_536)):
        y = network(torch.tensor(chunk.to_numpy())).numpy()
        pd.DataFrame(y).add_prefix("out_").assign(row_sum=y.sum(axis=1)).to_csv(file, header=index == 0, index=False)
