"""DATA OUTPUT: parse 32 columns and write 11 of the length that outputs have, with no network and no checks."""

import sys

import polars as pl

scan = pl.scan_csv(sys.argv[1], schema={f"x{index}": pl.Float32 for index in range(32)})
pairs = [
    ((pl.nth(index) + pl.nth(index + 10) + pl.nth(index + 20)).abs() / 17).alias(str(index)) for index in range(10)
]
scan.select(*pairs, (pl.nth(30) * pl.nth(31) * 0 + 1).alias("sum")).sink_csv(sys.argv[2])
