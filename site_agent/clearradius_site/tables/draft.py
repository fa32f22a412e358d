"""Drafts a table's description for its owner to edit."""

import json
from pathlib import Path

from clearradius_shared.errors import InputError

from .description import VERSION, description_path
from .reading import read_table

_NOTES_SHOWN = 200

_TEMPLATE = """\
# How clearradius reads {source}. To set a key, remove the # before it.
version = {version}

# As it is read now:
{findings}

# The column with the IDs that all sites share.
# id = {id}

# The columns to cluster on (by default, all that are usable), or those to leave out.
# use = {use}
# ignore = []

# Outcomes, batches and the like: reported for each cluster, never clustered on.
# describe = []

# Age, sex, batch and the like, whose effect is removed from the other columns before clustering.
# adjust = []

# Codes that mean "missing" in every column. A [missing] section lists them by column instead.
# missing = [-1, "refused"]

# One column per record and one row per measurement, as in omics tables.
# transposed = true

# Worked out from the file. Set one if a message asks for it.
# sheet = "Sheet1"
# header_row = 1
# separator = ";"
# text_encoding = "cp1252"
# decimal = ","
# date_order = "dmy"  # or "mdy"

# A column's type: "numeric", "category", "boolean", "date", "measurement", "count",
# "sparse count", or its ordered levels like ["none", "mild", "severe"].
# Set "category" for groups that are coded as numbers. A name may hold * for any text.
# [types]
# {column} = "category"

# If there is one row per measurement, as laboratories export them.
# [long]
# name = "test"
# value = "result"
# time = "date"
# repeats = "last"  # or "first", "mean", "median", "min", "max", "slope"

# An outcome over time, for survival curves and hazard ratios.
# [survival]
# time = "months"
# event = "died"

# If the sites share no ID: the columns by which people are linked.
# [link]
# given_name = "first_name"
# surname = "last_name"
# birth_date = "born"
# postcode = "zip"

# If the ID column holds local numbers: a file that gives the shared ID for each.
# [crosswalk]
# file = "crosswalk.csv"
# local = "sample_number"
# shared = "patient_id"
# skip_unlisted = false
"""


def draft_description(source: Path) -> str:
    """Return the description that exists, or commented TOML that changes nothing until edited.

    A table that cannot be read yet gets a draft too, with the reason in it.
    """
    existing = description_path(source)
    if existing.is_file():
        return existing.read_text("utf-8-sig", errors="replace")
    try:
        table = read_table(source)
        id_column, findings = table.id_column, [note.sentence for note in table.notes]
        used = [note.name for note in table.notes if note.action == "used"]
    except InputError as error:
        if not source.is_file():
            raise
        id_column, findings, used = "id", [str(error)], ["column"]
    if len(findings) > _NOTES_SHOWN:
        findings[_NOTES_SHOWN:] = [f"... and {len(findings) - _NOTES_SHOWN:,} more columns."]
    return _TEMPLATE.format(
        source=_printable(source.name),
        version=VERSION,
        findings="\n".join(f"#   {_printable(finding)}" for finding in findings),
        id=_toml(id_column),
        use=_toml(used if len(used) <= _NOTES_SHOWN else []),
        column=_toml(used[0]),
    )


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's strings and lists are also TOML's.
