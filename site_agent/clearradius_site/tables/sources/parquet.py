"""Reads Parquet files."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from clearradius_shared.errors import InputError

from ..description import Description
from ..limits import check_limit
from .grid import Block, Grid, frame_head, typed_block_rows


def open_parquet(path: Path, description: Description) -> Grid:
    def read(query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"{path.name} is a damaged Parquet file.") from error

    def blocks(exact: Collection[int]) -> Iterator[Block]:
        step = typed_block_rows(first.width)
        for start in range(0, records, step):
            frame = first if records == len(first) else read(scan.slice(start, step))
            yield Block(np.arange(len(frame)) + start + 1, frame)

    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    records = read(scan.select(pl.len())).item()
    check_limit(path.name, "records", records)
    first = read(scan.head(1_000))
    return Grid(path.name, first.columns, frame_head(first), blocks, decimal=description.decimal)
