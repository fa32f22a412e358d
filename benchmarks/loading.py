"""Time and peak memory of reading a file into a table, at one size and at ten times that.

    ./run bench loading [--folder DIR] [SHAPE ...]

Every read runs in a fresh process. The largest files take 1.5 GB in DIR, and as much as 2.5 GB
more while one is read.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pyreadstat

from clearradius_site.tables import description_path, read_table

# Records and columns, at 1× and 10×.
SHAPES = {
    "narrow": [(1_000_000, 10)],
    "tall": [(1_000_000, 20), (10_000_000, 20)],
    "mixed": [(100_000, 20), (1_000_000, 20)],
    "omics": [(200, 50_000), (2_000, 50_000), (200, 500_000)],
    "transposed": [(200, 50_000), (2_000, 50_000)],
    "long": [(10_000, 20), (100_000, 20)],
    "xlsx": [(5_000, 20), (50_000, 20)],
    "sav": [(50_000, 20), (500_000, 20)],
    "dta": [(50_000, 20), (500_000, 20)],
    "xpt": [(50_000, 20), (500_000, 20)],
}


def write_workbook(frame: pl.DataFrame, path: Path) -> None:
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.iter_rows()]:
        book.active.append(row)
    book.save(path)


def write_long(frame: pl.DataFrame, path: Path) -> None:
    """Write every value twice, on two days, to be averaged."""
    rows = frame.unpivot(index="id")
    pl.concat(rows.with_columns(day=day) for day in (1, 2)).write_csv(path)
    keys = 'name = "variable"\nvalue = "value"\ntime = "day"\nrepeats = "mean"\n'
    description_path(path).write_text(f"[long]\n{keys}")


# The shapes that are a plain table in another format.
WRITERS = {
    "long": write_long,
    "xlsx": write_workbook,
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


def write_table(path: Path, shape: str, records: int, columns: int) -> None:
    rng = np.random.default_rng(0)
    corner, row_prefix, column_prefix = "id", "P", "x"
    if shape == "transposed":
        description_path(path).write_text("transposed = true\n")
        records, columns, corner, row_prefix, column_prefix = columns, records, "gene", "x", "P"
    order, step = rng.permutation(records), max(1, 2_000_000 // columns)
    with path.open("wb") as file:
        header = [corner, *(f"{column_prefix}{at}" for at in range(columns))]
        file.write(",".join(header).encode() + b"\n")
        for start in range(0, records, step):
            ids = row_prefix + pl.Series(order[start : start + step]).cast(pl.String)
            cells = pl.Series(rng.normal(size=len(ids) * columns).round(4)).cast(pl.String)
            if shape == "mixed":  # 5% blank, two columns of categories and one of dates
                cells.scatter(np.flatnonzero(rng.random(len(cells)) < 0.05), "NA")
                days = rng.integers(15_000, 20_000, len(ids)).astype("datetime64[D]")
                words = [rng.choice(["north", "south", "east"], len(ids)) for _ in range(2)]
                for at, column in enumerate([*words, days.astype(str)]):
                    cells.scatter(np.arange(at, len(cells), columns), pl.Series(column))
            rows = ids + "," + cells.reshape((len(ids), columns)).arr.join(",")
            rows.to_frame().write_csv(file, include_header=False, quote_style="never")


def read_once(path: Path) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    read_table(path, scratch=path.parent)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    # Not getrusage, whose peak is inherited from the parent process.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps([wall, cpu, int(peak) / 1024]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--folder", type=Path, help="where the files go for the time being")
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        return read_once(options.read)
    print("| Table | Records × columns | File, MB | Seconds | CPU seconds | Peak memory, MiB |")
    print("|---|---|---|---|---|---|")
    for shape in options.shapes or SHAPES:
        for records, columns in SHAPES[shape]:
            with tempfile.TemporaryDirectory(dir=options.folder) as folder:
                path = Path(folder, "table.csv")
                write_table(path, shape, records, columns)
                if shape in WRITERS:
                    frame, path = pl.read_csv(path), path.with_suffix(f".{shape}")
                    WRITERS[shape](frame, path)
                command = [sys.executable, __file__, "--read", str(path)]
                repeats = 3 if records * columns <= 20_000_000 else 1
                wall, cpu, peak = min(
                    json.loads(subprocess.check_output(command)) for _ in range(repeats)
                )
                print(
                    f"| {shape} | {records:,} × {columns:,} | {path.stat().st_size / 1e6:,.0f} "
                    f"| {wall:.2f} | {cpu:.2f} | {peak:,.0f} |",
                    flush=True,
                )
    return None


if __name__ == "__main__":
    main()
