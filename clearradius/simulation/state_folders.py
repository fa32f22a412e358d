"""The state folders of a loopback federation."""

import shutil
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path

from clearradius_shared import limits
from clearradius_shared.api import DEFAULT_TABLE
from clearradius_shared.errors import InputError
from clearradius_site.agent.policy import settings
from clearradius_site.agent.state import Site

ANALYST = "local analyst"
UNLIMITED = 10**12
_MARKER = ".clearradius-simulation"
_PARTS = ("coordinator", "sites", "analyst")


def make_empty_folders(state: Path, inputs: Collection[Path]) -> None:
    """Replace an earlier simulation's folders, and refuse to touch any others."""
    parts = [state / name for name in _PARTS]
    for part in parts:
        holds_input = any(file.resolve().is_relative_to(part.resolve()) for file in inputs)
        if part.exists() and (holds_input or not (part / _MARKER).exists()):
            raise InputError(f"{part} is in use; choose another folder for the state.")
    for part in parts:
        shutil.rmtree(part, ignore_errors=True)
        part.mkdir(mode=0o700, parents=True)
        (part / _MARKER).touch()


def create_sites(
    folder: Path, files: Mapping[str, Path], id_column: str | None, scale: str
) -> None:
    """Make a site per file. One user owns them all, so they allow whatever runs in memory."""
    with ExitStack() as stack:
        sites = {name: stack.enter_context(Site.create(folder / name)) for name in files}
        pins = {name: site.identity.public.fingerprint for name, site in sites.items()}
        for name, site in sites.items():
            settings.set_table(site.policy, DEFAULT_TABLE, files[name].absolute(), id_column, scale)
            with site.policy.edit() as policy:
                policy["partners"].update({other: pins[other] for other in files if other != name})
                policy.update(
                    analysts=[ANALYST],
                    targets=list(files),
                    max_clusters=limits.MAX_CLUSTERS,
                    min_overlap=0,
                    max_listed=limits.MAX_RECORDS,
                    max_matrices=UNLIMITED,
                    allow_exact=True,
                )
