"""A copy of the checkout whose docker-compose.yml runs as a project of its own."""

import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from support.base_image import base_image

_ROOT = Path(__file__).parents[2]
_NOT_COPIED = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "out")


def _succeeds(*command):
    return shutil.which(command[0]) and not subprocess.run(command, capture_output=True).returncode


def _run(*command, **options):
    done = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1800,
        **options,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def docker(*arguments):
    return _run("docker", *arguments)


class Project:
    def __init__(self, folder):
        if not _succeeds("docker", "info"):
            pytest.skip("no Docker engine is running")
        tools = (["docker", "compose"], ["docker-compose"])
        self._tool = next((tool for tool in tools if _succeeds(*tool, "version")), None)
        if not self._tool:
            pytest.skip("Docker Compose is not installed")
        self.name = f"clearradius-test-{secrets.token_hex(4)}"
        self.folder = shutil.copytree(_ROOT, folder / "checkout", ignore=_NOT_COPIED)
        # The images are kept, as the next run's cache.
        self._variables = {"BASE_IMAGE": base_image(), "IMAGE_TAG": "test"}
        self._containers = {}

    def compose(self, *arguments, **variables):
        environment = os.environ | self._variables | variables
        return _run(*self._tool, "-p", self.name, *arguments, cwd=self.folder, env=environment)

    def up(self, **variables):
        """Return once the result is in ./out."""
        try:
            self.compose("up", "--detach", **variables)
            label = "com.docker.compose"
            wanted = f"--filter=label={label}.project={self.name}"
            listed = docker(
                "ps", "-a", wanted, f'--format={{{{.Label "{label}.service"}}}} {{{{.ID}}}}'
            )
            self._containers = dict(line.split() for line in listed.splitlines())
            assert self.wait("report") == 0
        except AssertionError:
            print(self.compose("logs"))
            raise

    def __getitem__(self, service):
        return self._containers[service]

    def wait(self, service):
        return int(docker("wait", self[service]))

    def inspect(self, service):
        return json.loads(docker("inspect", self[service]))[0]

    def python(self, service, code):
        return docker("exec", self[service], "python", "-c", code).strip()
