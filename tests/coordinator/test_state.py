"""The state folder: settings, schema and versions."""

from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from clearradius_coordinator import admin
from clearradius_coordinator.server import open_server
from clearradius_coordinator.settings import Settings
from clearradius_coordinator.store import database, schema
from clearradius_shared import migrations
from clearradius_shared.api import Invite
from clearradius_shared.errors import ClearRadiusError, InputError
from clearradius_shared.study import StudyRequest
from support.coordinator import running
from support.postgres import postgres_url  # noqa: F401


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("pg", marks=pytest.mark.services)])
def test_the_migrations_give_the_schema_that_the_code_declares(kind, request):
    engine = sa.create_engine(
        request.getfixturevalue("postgres_url") if kind == "pg" else "sqlite://"
    )
    with engine.begin() as connection:
        migrations.upgrade(connection, database.MIGRATIONS, "The database")
        migrated = MigrationContext.configure(connection)
        assert compare_metadata(migrated, schema.metadata) == []
        for table in schema.metadata.tables.values():
            key = sa.inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
    engine.dispose()


def test_a_newer_or_damaged_database_is_a_clear_error(tmp_path):
    with closing(database.Database(tmp_path)) as opened, opened.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ClearRadiusError, match="newer clearradius"):
        database.Database(tmp_path)
    (tmp_path / database.DATABASE_FILE).write_text("not a database" * 100)
    with pytest.raises(InputError, match="Cannot open the coordinator's database"):
        database.Database(tmp_path)


@pytest.mark.parametrize(
    ("url", "options", "listens", "serves_tls", "pinned"),
    [
        ("https://localhost:8443", {}, ("127.0.0.1", 8443), True, True),
        ("https://hub.invalid", {}, ("0.0.0.0", 443), True, True),
        ("http://127.0.0.1:9000/", {}, ("127.0.0.1", 9000), False, False),
        ("https://hub.invalid/cr", {"behind_proxy": True}, ("127.0.0.1", 8080), False, False),
        ("https://hub.invalid", {"behind_proxy": True, "host": "::"}, ("::", 8080), True, False),
    ],
)
def test_the_address_decides_where_and_how_to_listen(
    tmp_path, url, options, listens, serves_tls, pinned
):
    settings = admin.init(tmp_path, url, **options)
    assert Settings.load(tmp_path) == settings
    assert (settings.host, settings.port) == listens
    assert bool(settings.tls_files(tmp_path)) == serves_tls
    assert bool(Invite.decode(admin.invite(tmp_path, "a")).certificate) == pinned


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 2", "newer clearradius"),
        ("max_running_jobs = 4", "max_running_jobs = 0", "Invalid max_running_jobs"),
        ("max_running_jobs", "max_runing_jobs", "Invalid max_runing_jobs"),
        ("port = ", "port ", r"coordinator\.toml: .*line"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, old, new, cause):
    admin.init(tmp_path)
    path = tmp_path / "coordinator.toml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        Settings.load(tmp_path)


def test_settings_saved_by_notepad_are_read(tmp_path):
    settings = admin.init(tmp_path)
    path = tmp_path / "coordinator.toml"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Settings.load(tmp_path) == settings


def test_a_state_folder_is_made_once_and_served_once(coordinator, tmp_path):
    with pytest.raises(InputError, match="already holds a coordinator"):
        admin.init(coordinator.state)
    with pytest.raises(ClearRadiusError, match="already serving"), open_server(coordinator.state):
        pass
    admin.init(tmp_path / "second", coordinator.url)
    with pytest.raises(ClearRadiusError, match="Cannot listen"), open_server(tmp_path / "second"):
        pass


def test_no_statement_needs_a_newer_sqlite_than_3_34(tmp_path):
    statements = []

    def record(_connection, _cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", record)
    try:
        with running(tmp_path) as service:
            service.finish(service.submit("a", "b"))
            service.analyst().propose(StudyRequest(purpose="x", sites={"a": ["t"]}, target="a"))
            admin.revoke(service.state, "b")
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", record)
    assert any("INSERT INTO proposals" in each for each in statements)
    # SQLAlchemy adds RETURNING to alembic's insert only where the library has it.
    statements = [each for each in statements if "alembic_version" not in each]
    assert [each for each in statements if "RETURNING" in each or "DROP COLUMN" in each] == []
