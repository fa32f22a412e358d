"""The analyst's own keys, to which a target seals the reports that it releases."""

from pathlib import Path

from clearradius_shared.files import locked, write_private
from clearradius_site.protocol.identity import Identity

KEY_FILE = "identity.key"


def analyst_identity(state_dir: Path) -> Identity:
    """Read the keys in an analyst's state folder, making them on first use."""
    path = state_dir / KEY_FILE
    with locked(state_dir / "identity.lock", f"{path} is being made.", wait=10):
        if not path.exists():
            write_private(path, Identity.generate().stored())
    return Identity.from_stored(path.read_bytes(), path)
