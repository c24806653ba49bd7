"""DATA HIDDEN BATCH EPOCHS: a plain loop over tensors, with no DataLoader, and fused AdamW."""

import sys
from itertools import pairwise

import polars as pl
import torch
from torch import nn

table, (batch_size, epochs) = pl.read_csv(sys.argv[1]), map(int, sys.argv[3:])
x, y = (
    torch.tensor(table.drop("label").to_numpy(order="c"), dtype=torch.float32),
    torch.tensor(table["label"].to_numpy()),
)
x = (x - x.mean(0)) / x.std(0)
sizes = [x.shape[1], *map(int, sys.argv[2].split("-")), int(y.max()) + 1]
network = nn.Sequential(
    *[part for shape in pairwise(sizes) for part in (nn.Linear(*shape), nn.ReLU(inplace=True))][:-1]
)
optimizer = torch.optim.AdamW(network.parameters(), 0.001, fused=True)
torch.set_flush_denormal(True)
for _ in range(epochs):
    order = torch.randperm(len(x))
    for inputs, targets in zip(x[order].split(batch_size), y[order].split(batch_size), strict=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(inputs), targets).backward()
        optimizer.step()
torch.save(network.state_dict(), "torch.pt")
