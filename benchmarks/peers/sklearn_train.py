"""DATA HIDDEN BATCH EPOCHS"""

import pickle
import sys
from pathlib import Path

import polars as pl
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

table, hidden = pl.read_csv(sys.argv[1]), list(map(int, sys.argv[2].split("-")))
batch_size, epochs = map(int, sys.argv[3:])
model = MLPClassifier(hidden, batch_size=batch_size, max_iter=epochs, n_iter_no_change=epochs, random_state=0)
model.fit(scale(table.drop("label").to_numpy(order="c")).astype("float32"), table["label"].to_numpy())
Path("sklearn.pickle").write_bytes(pickle.dumps(model))
