"""A stand-in for the official Python image, for machines that reach packages but no registry."""

import hashlib
import os
import shutil
import ssl
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

_PACKAGES = "base-files,coreutils,dash,libstdc++6,python3-venv"
_AUTHORITIES = "etc/ssl/certs/ca-certificates.crt"
_PIP_SETTINGS = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "HTTPS_PROXY", "https_proxy")


def base_image():
    """The name of Debian's Python with this machine's authorities and package index.

    BASE_IMAGE names an image to use instead.
    """
    if given := os.environ.get("BASE_IMAGE"):
        return given
    authorities = Path(ssl.get_default_verify_paths().cafile or f"/{_AUTHORITIES}").resolve()
    settings = {name: os.environ[name] for name in _PIP_SETTINGS if name in os.environ}
    settings |= {"PATH": "/usr/bin:/bin", "PIP_CERT": f"/{_AUTHORITIES}"}
    recipe = repr([_PACKAGES, settings]).encode() + authorities.read_bytes()
    name = f"clearradius-stand-in:{hashlib.sha256(recipe).hexdigest()[:12]}"
    if subprocess.run(["docker", "image", "inspect", name], capture_output=True).returncode:
        _build(name, authorities, settings)
    return name


def _build(name, authorities, settings):
    if not shutil.which("mmdebstrap"):
        pytest.skip("there is no base image: install mmdebstrap, or set BASE_IMAGE")
    with tempfile.TemporaryDirectory() as folder:
        root = f"{folder}/root.tar"
        # Unpacking the packages without configuring them takes a tenth of the time.
        unpack = ["mmdebstrap", "--quiet", "--variant=extract", f"--include={_PACKAGES}"]
        subprocess.run([*unpack, "bookworm", root], check=True)
        with tarfile.open(root, "a") as archive:
            archive.add(authorities, _AUTHORITIES)
        changes = [f"--change=ENV {key}={value}" for key, value in settings.items()]
        subprocess.run(["docker", "import", *changes, root, name], check=True)
