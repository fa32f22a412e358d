"""Brings a party's database to the schema of this release."""

import threading

from alembic import command
from alembic.config import Config
from alembic.script.revision import ResolutionError
from alembic.util import CommandError
from sqlalchemy import Connection

from clearradius_shared.errors import ClearRadiusError

# Alembic keeps the running migration in a global, and a simulation opens several databases at once.
_ONE_AT_A_TIME = threading.Lock()


def upgrade(connection: Connection, scripts: str, name: str) -> None:
    """Run the missing migrations from `scripts` ("package:folder") on the database `name`."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", scripts)
    try:
        with _ONE_AT_A_TIME:
            command.upgrade(config, "head")
    except CommandError as error:
        if not isinstance(error.__cause__, ResolutionError):
            raise
        newer = f"{name} was written by a newer clearradius; upgrade to use it."
        raise ClearRadiusError(newer) from None
