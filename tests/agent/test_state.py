import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import clearradius_site
from clearradius_shared.errors import ClearRadiusError, Reason
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import schema
from clearradius_site.agent.store.ledger import Entry
from clearradius_site.protocol import release


def tamper(site, statement, *values):
    with closing(sqlite3.connect(site.folder / "site.db")) as connection, connection:
        connection.execute(statement, values)


def record(site, count):
    for step in range(count):
        with site.ledger.recording("job", release.failure(step, Reason.STUDY)):
            pass


def test_migrations_build_the_schema_that_the_code_uses(site):
    with site.database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_opening_a_site_loads_neither_the_table_readers_nor_the_compiler(site):
    code = (
        "import sys, pathlib, clearradius.cli.site_views as views\n"
        "with views.Site(pathlib.Path(sys.argv[1])):\n"
        "    print({'polars', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, site.folder]).strip() == b"set()"


def test_no_statement_needs_a_newer_sqlite_than_3_34():
    sources = Path(clearradius_site.__file__).parent.rglob("*.py")
    assert not [path for path in sources if ".returning(" in path.read_text("utf-8")]


def test_a_newer_or_damaged_database_is_named(tmp_path):
    with Site.create(tmp_path) as site:
        tamper(site, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ClearRadiusError, match="newer clearradius"):
        Site(tmp_path)
    (tmp_path / "site.db").write_bytes(b"junk" * 1000)
    with pytest.raises(ClearRadiusError, match="not a database"):
        Site(tmp_path)


def test_the_folder_is_private_and_creating_it_again_keeps_the_keys(site):
    assert site.folder.stat().st_mode & 0o777 == 0o700
    for name in ("identity.key", "site.db", "site.toml"):
        assert (site.folder / name).stat().st_mode & 0o777 == 0o600
    with Site.create(site.folder) as again:
        assert again.identity == site.identity


def test_a_folder_with_the_users_own_tables_is_not_taken_over(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "patients.csv").write_text("id\n")
    with pytest.raises(ClearRadiusError, match="is in use"):
        Site.create(tmp_path)


def test_only_one_agent_serves_a_folder(site):
    with site.serving():
        assert site.is_served()
        with pytest.raises(ClearRadiusError, match="already serving"), site.serving():
            pass
    assert not site.is_served()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE ledger SET size = 1 WHERE number = 2", "entry 2 was altered"),
        ("DELETE FROM ledger WHERE number = 2", "entry 2 is missing"),
        ("DELETE FROM ledger WHERE number = 3", "ends at entry 2, but once had 3"),
        ("DELETE FROM ledger", "ends at entry 0"),
    ],
)
def test_tampering_shows_and_later_entries_do_not_hide_it(site, statement, message):
    record(site, 3)
    assert site.ledger.verify().number == 3
    tamper(site, statement)
    with pytest.raises(ClearRadiusError, match=message):
        site.ledger.verify()
    record(site, 3)
    with pytest.raises(ClearRadiusError, match="does not verify"):
        site.ledger.verify()


def test_a_rehashed_last_entry_shows(site):
    record(site, 2)
    first, last = site.ledger.entries()
    forged = Entry(*last)._replace(size=1).chained(first.hash)
    tamper(site, "UPDATE ledger SET size = 1, hash = ? WHERE number = 2", forged)
    with pytest.raises(ClearRadiusError, match="rewritten"):
        site.ledger.verify()


def test_a_head_noted_elsewhere_exposes_a_whole_rollback(site):
    record(site, 1)
    head_file = site.folder / "ledger.head"
    earlier = head_file.read_bytes()
    record(site, 1)
    noted = site.ledger.verify().hash
    assert site.ledger.verify(noted).number == 2
    tamper(site, "DELETE FROM ledger WHERE number = 2")
    head_file.write_bytes(earlier)
    with pytest.raises(ClearRadiusError, match="no entry has the hash"):
        site.ledger.verify(noted)


def test_a_failed_transaction_leaves_no_entry(site):
    with pytest.raises(KeyError), site.ledger.recording("job", release.done(4)):
        raise KeyError
    assert site.ledger.verify().number == 0
