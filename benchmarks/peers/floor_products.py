"""SIZES ROWS: a network's matrix products alone, in tiles that fit the cache, on every core."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

TILE_ROWS = 1024
sizes, row_count, cpu_count = list(map(int, sys.argv[1].split("-"))), int(sys.argv[2]), os.process_cpu_count()


def multiply_tiles(_):
    weights = [np.full((size, inputs), 1 / inputs, np.float32) for inputs, size in pairwise(sizes)]
    values = [np.ones((size, TILE_ROWS), np.float32) for size in sizes]
    for _ in range(row_count // TILE_ROWS // cpu_count):
        for matrix, (x, y) in zip(weights, pairwise(values), strict=True):
            np.matmul(matrix, x, out=y)


with threadpool_limits(1), ThreadPoolExecutor(cpu_count) as pool:
    list(pool.map(multiply_tiles, range(cpu_count)))
