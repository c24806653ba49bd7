"""classification|regression|predict|importance DATA MODEL: CatBoost with its defaults, on a table that polars reads."""

import pickle
import sys
from pathlib import Path

import polars as pl
from catboost import CatBoostClassifier, CatBoostRegressor

job, source, path = sys.argv[1:]


def select_inputs(frame):
    """CatBoost is fastest on a float32 matrix, and otherwise on the categoricals of pandas."""
    frame = frame.drop("label", strict=False)
    if pl.String not in frame.dtypes:
        return frame.cast(pl.Float32).to_numpy()
    return frame.with_columns(pl.col(pl.String).fill_null("").cast(pl.Categorical)).to_pandas()


if job in ("classification", "regression"):
    table = pl.read_csv(source, infer_schema_length=None)
    x, estimator = select_inputs(table), CatBoostClassifier if job == "classification" else CatBoostRegressor
    text_columns = table.drop("label").select(pl.col(pl.String)).columns
    model = estimator(cat_features=text_columns, verbose=False, allow_writing_files=False)
    schema = table.drop("label").cast({pl.Int64: pl.Float32, pl.Float64: pl.Float32}).schema
    Path(path).write_bytes(pickle.dumps((model.fit(x, table["label"].to_numpy()), schema)))
elif job == "predict":
    model, schema = pickle.loads(Path(path).read_bytes())
    x = select_inputs(pl.read_csv(source, schema=schema))
    if isinstance(model, CatBoostRegressor):
        pl.DataFrame({"prediction": model.predict(x)}).write_csv("peer.csv")
    else:
        p = model.predict_proba(x).astype("float32")
        labels = pl.Series("prediction", list(model.classes_)).gather(p.argmax(axis=1))
        pl.DataFrame(p).insert_column(0, labels).with_columns(row_sum=p.sum(axis=1)).write_csv("peer.csv")
else:
    from sklearn.inspection import permutation_importance

    (model, _), table = pickle.loads(Path(path).read_bytes()), pl.read_csv(source)
    x, y = select_inputs(table), table["label"].to_numpy()
    print(permutation_importance(model, x, y, scoring="neg_log_loss", n_repeats=1))
