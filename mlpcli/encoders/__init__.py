"""Raw columns to the inputs of a network, with one encoder class for each column type.

Encoding has two steps, so that a large table can be held in memory in the small form between them:

    transform   cells to compact values: scaled numbers, missing-value flags and category codes
    expand      compact values to features: clipped values, piecewise-linear bins and one-hot categories
"""
