"""Columns of free text. docs/text.md describes the method.

detection    which columns hold free text
terms        text to hashed words, word pairs and character n-grams
vocabulary   the terms that are stored, with their TF-IDF weights
sparse       products with a sparse binary matrix
covariates   the other columns, for which the text's model adjusts
ridge        cross-fitted ridge regression on such a matrix
scores       targets to calibrated linear scores, for each fold
encoder      the column encoder
"""
