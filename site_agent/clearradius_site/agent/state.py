"""A site as its agent and its owner's commands see it: a state folder under a policy."""

from pathlib import Path

from clearradius_site.agent.policy.rules import PolicyFile
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.client.connection import Connection, enrol
from clearradius_site.client.credential import Credential

_POLICY = "site.toml"


class Site(StateFolder):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.policy = PolicyFile(self.folder / _POLICY)

    @classmethod
    def _add_first_files(cls, folder: Path) -> None:
        super()._add_first_files(folder)
        if not (folder / _POLICY).exists():
            PolicyFile(folder / _POLICY).create()

    def path(self, setting: Path) -> Path:
        """Resolve a path from the policy, which may be relative to the state folder."""
        return self.folder / setting.expanduser()

    def join(self, invite: str) -> None:
        ca_file, proxy = self._route()
        enrol(invite, self.credential_file, keys=self.identity.public, ca_file=ca_file, proxy=proxy)
        # The policy is the one place for these, so that removing them there takes effect.
        held = Credential.load(self.credential_file)
        held.model_copy(update={"ca_file": None, "proxy": None}).save(self.credential_file)

    def connect(self) -> Connection:
        ca_file, proxy = self._route()
        return Connection(self.credential_file, ca_file=ca_file, proxy=proxy)

    def _route(self) -> tuple[Path | None, str | None]:
        settings = self.policy.read().connection
        return settings.ca_file and self.path(settings.ca_file), settings.proxy
