"""Changes to the policy file, so that setting a site up needs no editor."""

import re
from pathlib import Path

from clearradius_shared.errors import InputError
from clearradius_site.agent.policy.rules import PolicyFile


def existing(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    # Not resolved: the owner may repoint a link to next quarter's table.
    return path.absolute()


def set_table(
    policy: PolicyFile, name: str, source: Path | None, id_column: str | None, scale: str | None
) -> None:
    """Add a table to the policy, or change it. What is not given stays as it was."""
    if source is None and name not in policy.read().tables:
        raise InputError(f"Give the file of the new table '{name}'.")
    with policy.edit() as document:
        given = _given(source=source, id_column=id_column, scale=scale)
        document.setdefault("tables", {}).setdefault(name, given)
        document["tables"][name].update(given)


def set_route(policy: PolicyFile, proxy: str | None, ca_file: Path | None) -> None:
    if given := _given(proxy=proxy, ca_file=ca_file and existing(ca_file)):
        with policy.edit() as document:
            document.setdefault("connection", {})
            document["connection"].update(given)


def pin(policy: PolicyFile, name: str, fingerprint: str) -> None:
    digits = re.sub(r"[\s:-]", "", fingerprint).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise InputError("A fingerprint is the 64 digits and letters that 'site status' shows.")
    with policy.edit() as document:
        document.setdefault("partners", {})
        document["partners"][name] = digits


def accept(policy: PolicyFile, rule: str, name: str) -> None:
    with policy.edit() as document:
        document[rule] = list(dict.fromkeys([*document.get(rule, ()), name]))


def remove(policy: PolicyFile, rule: str, name: str) -> None:
    with policy.edit() as document:
        held = document.get(rule, ())
        if name not in held:
            raise InputError(f"'{name}' is not among the policy's {rule}.")
        if isinstance(held, list):
            document[rule] = [each for each in held if each != name]
        else:
            del held[name]


def _given(**values: object) -> dict[str, str]:
    return {key: str(value) for key, value in values.items() if value is not None}
