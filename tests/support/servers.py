"""Real nginx and tinyproxy on loopback, and certificates from a private authority."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import trustme

from support.owners import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def private_certificate(folder):
    files = SimpleNamespace(**{name: folder / f"{name}.pem" for name in ("ca", "chain", "key")})
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(files.ca)
    issued.cert_chain_pems[0].write_to_path(files.chain)
    issued.private_key_pem.write_to_path(files.key)
    return files


@contextmanager
def _running(program, arguments, port, log):
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        pytest.skip(f"{program} is not installed")
    with (
        log.open("w") as output,
        subprocess.Popen([found, *arguments], stdout=output, stderr=output) as process,
    ):
        try:
            eventually(lambda: listening(port) or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.kill()


@contextmanager
def nginx(folder, configuration, port):
    """Serve what belongs in an `http` block; yields the access log."""
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ log_format sizes '$status $request_length'; access_log access.log sizes;\n"
        f"{scratch}\n{configuration} }}"
    )
    arguments = ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with _running("nginx", arguments, port, folder / "nginx.log"):
        yield folder / "access.log"


@contextmanager
def tinyproxy(folder, allowed_port):
    """A proxy that wants a password and reaches one port; yields its URL and its log."""
    port, settings, log = free_port(), folder / "tinyproxy.conf", folder / "tinyproxy.log"
    settings.write_text(
        f"Listen 127.0.0.1\nPort {port}\nConnectPort {allowed_port}\n"
        "BasicAuth owner secret\nTimeout 600\nLogLevel Connect\n"
    )
    with _running("tinyproxy", ["-d", "-c", settings], port, log):
        yield f"http://owner:secret@127.0.0.1:{port}", log
