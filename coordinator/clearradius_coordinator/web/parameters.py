"""Parameters that several routes share."""

from typing import Annotated, Any

from fastapi import Path, Query

from clearradius_shared.api import MAX_WAIT_SECONDS

BYTES = "application/octet-stream"
BYTES_CONTENT = {"content": {BYTES: {"schema": {"type": "string", "format": "binary"}}}}
BYTES_BODY: dict[str, Any] = {"requestBody": BYTES_CONTENT}

JobPath = Annotated[str, Path(pattern=r"^[0-9a-f]{32}$", description="The job's ID.")]
StepPath = Annotated[int, Path(ge=0, lt=2**31, description="The step, counted from 0.")]
Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="How many seconds to wait.")]
