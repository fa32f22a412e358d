"""The report that a job's target has released to the analyst, and the key that opens it."""

import io
import json
from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from clearradius.analyst_key import analyst_identity
from clearradius_shared.errors import ClearRadiusError, JobError
from clearradius_shared.plan import Plan
from clearradius_site.client.connection import Connection, Refused
from clearradius_site.client.releases import fetch_release
from clearradius_site.outputs.write import REPORT, SUMMARY, SURVIVAL, TABLE1, save_files
from clearradius_site.protocol.sealed_files import open_files


class NotReleased(ClearRadiusError):
    """The target's owner has not released the job's report yet."""


@dataclass(frozen=True)
class ReleasedReport:
    """A job's report without any record. A notebook shows it as the page."""

    files: dict[str, str] = field(repr=False)
    """The text of each file, by its name."""

    @property
    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        return dict(json.loads(self.files[SUMMARY]))

    @property
    def table1(self) -> pl.DataFrame:
        return self._frame(TABLE1, ("site", "column", "level", "cluster", "text"))

    @property
    def survival(self) -> pl.DataFrame | None:
        """The Kaplan-Meier curves, if a site has released any."""
        return self._frame(SURVIVAL, ("site",)) if SURVIVAL in self.files else None

    def save(self, folder: str | PathLike[str]) -> None:
        save_files(Path(folder), {name: text.encode() for name, text in self.files.items()})

    def _frame(self, name: str, text_columns: tuple[str, ...]) -> pl.DataFrame:
        types = dict.fromkeys(text_columns, pl.String)
        source = io.StringIO(self.files[name])
        return pl.read_csv(source, schema_overrides=types, infer_schema_length=None)

    def _repr_html_(self) -> str:
        # The sandbox keeps the page's styles and script away from the notebook.
        frame = 'sandbox="allow-scripts allow-downloads" style="width:100%;height:80vh;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.files[REPORT])}"></iframe>'


def fetch_report(connection: Connection, state_dir: Path, plan: Plan) -> ReleasedReport:
    """Fetch and open the latest report that the target has released for this job."""
    identity = analyst_identity(state_dir)
    try:
        sealed = fetch_release(connection, plan.job, plan.target)
    except Refused as refusal:
        if refusal.code != "not_found":
            raise
        raise NotReleased(
            f"'{plan.target}' has not released this job's report yet. Its owner runs 'clearradius "
            f"site release {plan.job[:8]}', which should show your key, {identity.public.sealing}."
        ) from None
    try:
        return ReleasedReport(open_files(plan, plan.target, identity.sealing, sealed))
    except JobError:
        raise ClearRadiusError(
            f"The report does not open: it was altered, or its key is not the one in {state_dir}."
        ) from None
