"""The code that builds messages has no name for a table, and nothing else builds one."""

import ast
from pathlib import Path

import clearradius_site

SITE = Path(clearradius_site.__file__).parent
WAYS_TO_ROWS = (
    "clearradius_site.tables",
    "clearradius_site.agent",
    "clearradius_site.results.conclude",
    "clearradius_site.summary.build",
    "clearradius_site.summary.versions",
    "polars",
)


def nodes(folder):
    for file in (SITE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            yield file.relative_to(SITE).as_posix(), node


def imported(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def files_importing_rows(folder):
    return {
        file
        for file, node in nodes(folder)
        if any(name.startswith(WAYS_TO_ROWS) for name in imported(node))
    }


def test_protocol_and_methods_import_no_way_to_a_tables_rows():
    assert files_importing_rows("protocol") | files_importing_rows("methods") == set()
    assert "agent/runner.py" in files_importing_rows("agent")


def test_only_the_release_module_builds_what_is_sent():
    tools = {f"clearradius_shared.{name}" for name in ("messages.frame", "codec.pack")}
    builders = {
        file
        for file, node in nodes(".")
        if tools & set(imported(node))
        or (isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Outgoing")
    }
    assert builders == {"protocol/release.py"}
