"""MODEL PORT: a pickled CatBoost model behind FastAPI, with a typed record, on uvicorn with httptools."""

import pickle
import sys
from pathlib import Path

import uvicorn
from catboost import CatBoostClassifier
from fastapi import FastAPI
from pydantic import BaseModel, Field, create_model

model = pickle.loads(Path(sys.argv[1]).read_bytes())
categorical = set(model.get_cat_feature_indices())
fields = {
    f"column_{index}": (str if index in categorical else float, Field(alias=name))
    for index, name in enumerate(model.feature_names_)
}
Record = create_model("Record", **fields)
classes = model.classes_.tolist() if isinstance(model, CatBoostClassifier) else None
app = FastAPI()


class Answer(BaseModel):
    prediction: str | int | float
    probabilities: list[float] | None = None


@app.post("/predict")
async def predict(record: Record) -> Answer:  # `async` avoids a thread, and a return type selects the fast serializer
    row = list(vars(record).values())
    if classes is None:
        return Answer(prediction=float(model.predict(row, thread_count=1)))
    probabilities = model.predict_proba(row, thread_count=1)
    return Answer(prediction=classes[probabilities.argmax()], probabilities=probabilities.tolist())


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), http="httptools", access_log=False, log_level="warning")
