"""The grammar of one cell, and a vectorized path that applies it to a column."""
