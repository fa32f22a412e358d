"""Small tables written to disk and read back."""

import numpy as np

from clearradius_site.tables import description_path, read_table


def write(folder, content, description=None, name="t.csv"):
    path = folder / name
    description_path(path).unlink(missing_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if description is not None:
        description_path(path).write_text(description, encoding="utf-8")
    return path


def read(folder, content, description=None, **options):
    return read_table(write(folder, content, description), **options)


def read_column(folder, cells, description=None, separator="\t", **options):
    """A table whose column `x` holds these cells, beside a plain column `n`."""
    rows = [["id", "x", "n"], *([f"P{at}", cell, at % 3] for at, cell in enumerate(cells))]
    text = "".join(separator.join(map(str, row)) + "\n" for row in rows)
    return read(folder, text, description, **options)


def feature_names(table):
    return [feature.name for feature in table.encoding.features]


def column(table, name="x"):
    return table.original(slice(None))[:, feature_names(table).index(name)]


def note(table, name="x"):
    return next(note for note in table.notes if note.name == name)


def assert_column(table, expected, name="x"):
    np.testing.assert_allclose(column(table, name), expected, rtol=1e-12, atol=1e-12)
