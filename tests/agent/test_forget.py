"""What `forget` leaves behind, also when it is interrupted."""

import pytest

from clearradius_site.agent import forget as forgetting
from clearradius_site.agent.forget import forget
from clearradius_site.agent.policy import settings
from clearradius_site.agent.store.table_versions import mark_approved
from clearradius_site.agent.table_store import TableStore
from support.owners import files_holding

LEAVER = "patient-x,47.125,leprosy\n"


def approved(site, extra=LEAVER):
    source = site.folder.parent / "table.csv"
    rows = [f"patient-{i},{i * 7 % 40}.5,{'ab'[i % 2]}\n" for i in range(40)]
    source.write_text("id,x,illness\n" + "".join(rows) + extra)
    settings.set_table(site.policy, "main", source, None, None)
    version = TableStore(site).reread("main")
    with site.database.transaction() as connection:
        mark_approved(connection, version)
    return version


def test_a_greatest_value_and_a_level_that_only_the_record_had_are_gone(site):
    version = approved(site)
    assert files_holding(site.folder, b"47.125") and files_holding(site.folder, b"leprosy")
    reach = TableStore(site).open(version.copy).table.encoding.features[0].reach
    forget(site, ["patient-x"])
    assert not files_holding(site.folder, repr(reach).encode())
    assert not files_holding(site.folder, b"47.125") and not files_holding(site.folder, b"leprosy")
    again = TableStore(site).reread("main")
    assert (again.id, again.approved) == (version.id, True)


def test_a_greatest_value_is_gone_from_a_later_version_that_never_held_the_record(site):
    approved(site)
    approved(site, extra="")
    assert files_holding(site.folder, b"47.125")
    forget(site, ["patient-x"])
    assert not files_holding(site.folder, b"47.125")


@pytest.mark.parametrize(
    "step", ["add_forgotten", "live_versions", "version_digest", "list_jobs", "_clear_details"]
)
def test_an_interrupted_forget_is_finished_and_keeps_the_approval(site, monkeypatch, step):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    version = approved(site)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(forgetting, step, interrupt)
        forget(site, ["patient-x"])
    after = TableStore(site).reread("main")
    assert (after.id, after.approved, after.records) == (version.id, True, 40)
    assert not files_holding(site.folder, b"patient-x")
