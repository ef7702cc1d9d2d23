"""The peer of the speed benchmarks: fetch a table, and run Isolation Forest on all cores."""

import duckdb
import joblib
import numpy as np
import pyarrow as pa
from sklearn.ensemble import IsolationForest


def matrix(table: pa.Table) -> np.ndarray:
    """The features as the forest wants them: text as codes, and a column's median for NULL."""
    columns = []
    for name in table.column_names:
        if name not in ("id", "part"):
            column = table[name].combine_chunks()
            if pa.types.is_string(column.type):
                column = column.dictionary_encode().indices
            elif pa.types.is_temporal(column.type):
                column = column.view(pa.int64() if column.type.bit_width == 64 else pa.int32())
            values = column.to_numpy(zero_copy_only=False).astype(np.float32)
            if column.null_count:
                values[np.isnan(values)] = np.nanmedian(values)
            columns.append(values)
    return np.column_stack(columns)


def fit(values: np.ndarray) -> IsolationForest:
    return IsolationForest(n_jobs=-1, random_state=0).fit(values)


def score(model: IsolationForest, values: np.ndarray) -> np.ndarray:
    with joblib.parallel_config("threading", n_jobs=-1):  # scoring ignores the model's n_jobs
        return model.score_samples(values)


def scores(con: duckdb.DuckDBPyConnection, query: str) -> np.ndarray:
    values = matrix(con.sql(query).to_arrow_table())
    return score(fit(values), values)


def program(path: object) -> str:
    """A whole script that scores a Parquet file."""
    query = f"FROM read_parquet({str(path)!r})"
    return (
        f"import duckdb, forest; print(forest.scores(duckdb.connect(), {query!r}).argsort()[:20])"
    )
