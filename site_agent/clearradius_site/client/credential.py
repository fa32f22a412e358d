"""The file that makes a site or an analyst a member of a federation."""

import json
import ssl
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from clearradius_shared.api import Invite, Role, checked_url
from clearradius_shared.errors import InputError
from clearradius_shared.files import write_private
from clearradius_shared.plan import FrozenModel, Name

FORMAT_VERSION = 1


class Credential(FrozenModel):
    version: int = FORMAT_VERSION
    url: str
    name: Name
    role: Role
    certificate: str | None = None
    """The coordinator's pinned certificate (PEM)."""
    token: Annotated[str | None, Field(repr=False)] = None
    """None until the coordinator has confirmed the enrolment."""
    next_token: Annotated[str | None, Field(repr=False)] = None
    """Saved before it is offered to the coordinator, in case the reply is lost."""
    ca_file: Path | None = None
    proxy: Annotated[str | None, Field(repr=False)] = None

    @classmethod
    def from_invite(cls, invite: Invite, ca_file: Path | None, proxy: str | None) -> Self:
        pinned = ssl.DER_cert_to_PEM_cert(invite.certificate) if invite.certificate else None
        return cls(
            url=checked_url(invite.url),
            name=invite.name,
            role=invite.role,
            certificate=pinned,
            ca_file=ca_file.resolve() if ca_file else None,
            proxy=proxy,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
            if fields["version"] <= FORMAT_VERSION:
                return cls(**fields)
        except FileNotFoundError:
            raise InputError(f"There is no credential at {path}; join with an invite.") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is not a readable clearradius credential.") from None
        raise InputError(f"{path} was written by a newer clearradius; upgrade to open it.")

    def save(self, path: Path) -> None:
        """Write the file whole or not at all, readable by its owner alone."""
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(path, self.model_dump_json(indent=2).encode())
