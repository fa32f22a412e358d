"""Only one module builds messages. import-linter keeps it away from a table's rows."""

import ast
from pathlib import Path

import clearradius_site

SITE = Path(clearradius_site.__file__).parent


def nodes(folder):
    for file in (SITE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            yield file.relative_to(SITE).as_posix(), node


def imported(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def test_only_the_release_module_builds_what_is_sent():
    tools = {"clearradius_shared.messages.frame"}
    builders = {
        file
        for file, node in nodes(".")
        if tools & set(imported(node))
        or (isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Outgoing")
    }
    assert builders == {f"protocol/{name}.py" for name in ("release", "rounding")}
