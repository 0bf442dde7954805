"""Writes sales.csv and numbers.csv, in the current folder, as other programs save tables."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from pyarrow import csv, feather, parquet

table = csv.read_csv("sales.csv")
frame = table.to_pandas()
polars = pl.from_arrow(table)

for codec in ["snappy", "gzip", "brotli", "zstd", "lz4", None]:
    frame.to_parquet(f"pandas_{codec or 'plain'}", compression=codec)
frame.astype({"shop": "category"}).to_parquet("pandas_categories")
frame.set_index("id").to_parquet("pandas_named_index", index=True)
ids = pd.RangeIndex(frame["id"][0], frame["id"][0] + len(frame), name="id")
frame.set_axis(ids).drop(columns="id").to_parquet("pandas_named_range", row_group_size=10)
frame.set_axis([row * row for row in range(len(frame))]).to_parquet("pandas_unnamed_index")
frame.convert_dtypes().to_parquet("pandas_nullable_types")
frame.to_csv("pandas_csv")
# A workbook keeps 15 digits of a number.
frame.astype({"id": str}).to_excel("pandas_workbook", index=False, engine="openpyxl")
frame.to_feather("pandas_feather")

polars.write_parquet("polars_parquet", row_group_size=10)
polars.cast({"shop": pl.Categorical}).write_parquet("polars_categories", compression="lz4")
polars.write_ipc("polars_ipc", compression="zstd")
polars.write_ipc_stream("polars_stream")
polars.write_ndjson("polars_json_lines")
polars.write_csv("polars_csv", separator=";", decimal_comma=True, include_bom=True)

for name, select, options in [
    ("duckdb_parquet", "*", "format parquet"),
    ("duckdb_version_2", "*", "format parquet, parquet_version v2, compression zstd"),
    ("duckdb_decimals", "* replace (price::decimal(9, 2) as price)", "format parquet"),
    ("duckdb_json_lines", "*", "format json"),
    ("duckdb_csv", "*", "format csv, nullstr 'NULL'"),
]:
    duckdb.sql(f"copy (select {select} from polars) to '{name}' ({options})")

# Spark stores timestamps as INT96 and long decimals as bytes, and no schema of Arrow's.
types = {"day": pa.timestamp("us"), "price": pa.decimal128(38, 2)}
spark = table.cast(pa.schema((it.name, types.get(it.name, it.type)) for it in table.schema))
parquet.write_table(spark, "spark_style", flavor="spark", store_schema=False)
feather.write_feather(table, "arrow_in_batches", chunksize=10, compression="uncompressed")

numbers = np.genfromtxt("numbers.csv", delimiter=",", skip_header=1)
for name, kind in [("f16", "<f2"), ("f32", "<f4"), ("f64", "<f8"), ("big_endian", ">f4")]:
    for layout, order in [("rows", "C"), ("columns", "F")]:
        with open(f"npy_{name}_by_{layout}", "wb") as file:
            np.save(file, numbers.astype(kind, order=order))
