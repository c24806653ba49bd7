"""MODEL DATA: the mean, the standard deviation and the dead units of each layer."""

import sys

import polars as pl
import torch
from torch_model import load_network

network = load_network(sys.argv[1])
schema = {f"x{index}": pl.Float32 for index in range(network[0].in_features)}
sums = [[] for _ in network[::2]]
for frame in pl.scan_csv(sys.argv[2], schema=schema).collect_batches(chunk_size=16_384):
    x = torch.from_numpy(frame.to_numpy(writable=True))
    for index, totals in enumerate(sums):
        x = network[2 * index : 2 * index + 2](x)
        totals.append(torch.stack([torch.full_like(x[0], len(x)), x.sum(0), x.square().sum(0)]))
for totals in sums:
    rows, total, squares = sum(totals)
    mean = total.sum() / rows.sum()
    print(mean, (squares.sum() / rows.sum() - mean**2).sqrt(), (total == 0).float().mean())
