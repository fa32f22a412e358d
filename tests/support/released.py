"""The released version, installed from the repository's history into an environment of its own."""

import subprocess
import sys
import sysconfig
from pathlib import Path

RELEASE = "a7d4e1f"
ROOT = Path(__file__).parents[2]


def released_command():
    """How to run the release's command line. It is installed once, inside this environment."""
    home = Path(sys.prefix, f"release-{RELEASE}")
    python, installed = home / "env" / "bin" / "python", home / "installed"
    if not installed.exists():
        source, uv = home / "source", Path(sysconfig.get_path("scripts"), "uv")
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        subprocess.check_call([uv, "venv", "-q", "--clear", "-p", sys.executable, home / "env"])
        wanted = ["-r", source / "requirements.lock", source]
        subprocess.check_call([uv, "pip", "install", "-q", "--python", python, *wanted])
        installed.touch()
    # Isolated, so that neither the working folder nor PYTHONPATH supplies today's code.
    return [python, "-I", "-m", "clearradius"]
