"""The owner's rules and settings: one TOML file that denies whatever it does not allow."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import Field, ValidationError

from clearradius_shared import limits
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.files import locked, write_private
from clearradius_shared.plan import FrozenModel, HexKey, Name
from clearradius_site.agent.store.disk import stamp

VERSION = 1
Count = Annotated[int, Field(ge=0)]


class TableSettings(FrozenModel):
    source: Path
    id_column: str | None = None
    scale: Literal["auto", "none"] = "auto"


class ConnectionSettings(FrozenModel):
    proxy: str | None = None
    ca_file: Path | None = None


class Policy(FrozenModel):
    """Each field is explained in site.toml, which a test holds to these defaults."""

    version: Literal[1] = 1
    analysts: list[Name] = Field(default_factory=list)
    targets: list[Name] = Field(default_factory=list)
    eligible: Path | None = None
    group_size: Annotated[int, Field(ge=limits.MIN_GROUP_SIZE)] = limits.MIN_GROUP_SIZE
    max_clusters: Count = 20
    min_overlap: Count = 20
    max_listed: Count = 2_000_000
    max_matrices: Count = 2500
    max_releases: Count = 5
    allow_exact: bool = False
    retention_days: Annotated[int, Field(ge=1, le=36_500)] = 365
    dask_scheduler: str | None = None
    partners: dict[Name, HexKey] = Field(default_factory=dict)
    tables: dict[Name, TableSettings] = Field(default_factory=dict)
    connection: ConnectionSettings = ConnectionSettings()

    def sentences(self) -> list[str]:
        """The rules in words, for the disclosure page."""
        return [
            f"Pinned partners: {', '.join(self.partners) or 'none'}.",
            f"Accepted analysts: {', '.join(self.analysts) or 'none'}.",
            f"Accepted targets besides this site: {', '.join(self.targets) or 'none'}.",
            "A study that is approved by its code brings its own partners, analyst and target.",
            "Only IDs on the eligible list are used."
            if self.eligible
            else "Every record of the table is eligible.",
            f"Groups hold at least {self.group_size} records.",
            f"A job may ask for at most {self.max_clusters} clusters.",
            f"Another site may list at most {self.max_listed:,} IDs in a study, "
            f"and as a partner this site must hold at least {self.min_overlap:,} of the target's.",
            f"At most {self.max_matrices:,} matrices are released per table version.",
            f"Statistics are released for at most {self.max_releases:,} clusterings of it.",
            f"Exact jobs are {'allowed' if self.allow_exact else 'refused'}.",
            f"Results are kept for {self.retention_days:,} days.",
        ]


class PolicyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._cached: tuple[str, Policy] | None = None

    def create(self) -> None:
        write_private(self.path, files(__package__).joinpath("site.toml").read_bytes())

    def read(self) -> Policy:
        """The policy as it is on disk now; cheap enough to call before every send."""
        seen, cached = stamp(self.path), self._cached
        if cached is None or cached[0] != seen:
            cached = self._cached = seen, self._parse(self._text())
        return cached[1]

    @contextmanager
    def edit(self) -> Iterator[Any]:
        """Change the document, keeping its comments. An invalid change is not saved."""
        with locked(self.path.with_name("policy.lock"), "The policy is being edited.", wait=10):
            self.read()
            document = tomlkit.parse(self._text())
            yield document
            text = tomlkit.dumps(document)
            self._parse(text, fault="was not changed")
            write_private(self.path.resolve(), text.encode())
        self._cached = None

    def _text(self) -> str:
        try:
            return self.path.read_text("utf-8-sig")
        except OSError as error:
            raise self._error(f"cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise self._error("must be saved as UTF-8") from None

    def _parse(self, text: str, fault: str = "cannot be used") -> Policy:
        try:
            document = tomllib.loads(text)
            if isinstance(version := document.get("version"), int) and version > VERSION:
                raise self._error("was written by a newer clearradius; upgrade to use it")
            return Policy.model_validate(document)
        except tomllib.TOMLDecodeError as error:
            raise self._error(f"is not valid TOML: {error}") from None
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            problem = "unknown key" if first["type"] == "extra_forbidden" else first["msg"].lower()
            raise self._error(f"{fault}: '{key}': {problem}") from None

    def _error(self, text: str) -> JobError:
        return JobError(Reason.POLICY_UNREADABLE, f"The policy {self.path} {text}.")
