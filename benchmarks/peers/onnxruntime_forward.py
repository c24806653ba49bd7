"""MODEL DATA OUTPUT: polars reads in batches, onnxruntime runs them, and polars writes."""

import sys

import numpy as np
import onnxruntime
import polars as pl

BATCH_CELLS = 2_000_000
model, source, sink = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or it starves polars' threads
session = onnxruntime.InferenceSession(model, options)
(declared,), (produced,) = session.get_inputs(), session.get_outputs()
width, dtype = declared.shape[1], pl.Float64 if "double" in declared.type else pl.Float32
batch_size = min(65_536, BATCH_CELLS // max(width, produced.shape[1]))


def iterate_batches():
    if source.endswith(".npy"):
        matrix = np.load(source, mmap_mode="r")
        return (matrix[start : start + batch_size] for start in range(0, len(matrix), batch_size))
    if source.endswith(".parquet"):
        scan = pl.scan_parquet(source)
    else:
        schema, separator = {f"x{index}": dtype for index in range(width)}, "\t" if "tsv" in source else ","
        scan = pl.scan_csv(sys.stdin.buffer.read() if source == "-" else source, schema=schema, separator=separator)
    return (frame.to_numpy(order="c") for frame in scan.collect_batches(chunk_size=batch_size))


def iterate_results():
    for x in iterate_batches():
        (y,) = session.run(None, {"input": x})
        frame = pl.DataFrame(y, [f"out_{index}" for index in range(y.shape[1])], orient="row")
        yield frame.with_columns(row_sum=y.sum(axis=1)) if y.shape[1] > 1 else frame


with open(sink, "wb") as file:
    if sink.endswith(".parquet"):
        pl.concat(iterate_results()).write_parquet(file, compression="lz4")
    elif sink.endswith(".json"):
        results = pl.concat(iterate_results())
        lists = results.select(
            outputs=pl.concat_arr(pl.exclude("row_sum")).implode(), row_sums=pl.col("row_sum").implode()
        )
        lists.write_ndjson(file)
    else:
        for index, frame in enumerate(iterate_results()):
            if sink.endswith(".txt"):
                frame.to_pandas().to_csv(file, sep=" ", header=index == 0, index=False, float_format="%12.6g")
            else:
                frame.write_csv(file, include_header=index == 0, separator="\t" if "tsv" in sink else ",")
