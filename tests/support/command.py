"""Runs the command line as a user would."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "clearradius"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "CLEARRADIUS_DEBUG"}


def clearradius(*arguments, check=True, env=ENVIRONMENT, command=COMMAND, **options):
    done = subprocess.run(
        [*command, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=env,
        **options,
    )
    assert "Traceback" not in done.stderr
    assert (done.returncode == 0) == check, done.stderr
    return done
