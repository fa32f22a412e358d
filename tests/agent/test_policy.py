import pytest

from clearradius_shared.errors import InputError, JobError, Reason
from clearradius_site.agent.policy import settings
from clearradius_site.agent.policy.rules import Policy

FINGERPRINT = "ab" * 32


def test_the_commented_file_holds_the_defaults_and_names_every_key(site):
    assert site.policy.read() == Policy()
    text = site.policy.path.read_text()
    assert all(f"{key} = " in text or f"[{key}]" in text for key in Policy.model_fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"alow_exact = true", "'alow_exact': unknown key"),
        (b"[connection]\nallow_exact = true", "'connection.allow_exact': unknown key"),
        (b"group_size = 4", "'group_size': input should be greater than or equal to 5"),
        (b'analysts = "ada"', "'analysts': input should be a valid list"),
        (b"analysts = [", "not valid TOML"),
        (b"version = 2", "newer clearradius"),
        ("analysts = []".encode("utf-16"), "saved as UTF-8"),
    ],
)
def test_a_broken_file_is_named_and_no_earlier_rules_stand_in(site, text, message):
    site.policy.read()
    site.policy.path.write_bytes(text)
    with pytest.raises(JobError, match=message) as refusal:
        site.policy.read()
    assert refusal.value.reason == Reason.POLICY_UNREADABLE


def test_a_file_saved_by_notepad_can_be_read_and_edited(site):
    text = site.policy.path.read_text().replace("analysts = []", 'analysts = ["zoë"]')
    site.policy.path.write_text(text, "utf-8-sig", newline="\r\n")
    settings.accept(site.policy, "analysts", "ada")
    assert site.policy.read().analysts == ["zoë", "ada"]


def test_edits_keep_comments_and_names_stay_text(site, tmp_path):
    comments = [line for line in site.policy.path.read_text().splitlines() if line.startswith("#")]
    name = 'St. Mary\'s "east" ] = #'
    settings.pin(site.policy, name, " ".join(["AB"] * 32))
    settings.accept(site.policy, "targets", name)
    settings.set_table(site.policy, name, tmp_path / "a\\b.csv", "Patient ID", None)
    settings.set_table(site.policy, name, tmp_path / "new.csv", None, "none")
    settings.set_route(site.policy, "http://proxy:3128", None)
    policy = site.policy.read()
    assert (policy.partners, policy.targets) == ({name: FINGERPRINT}, [name])
    assert policy.tables[name].model_dump() == {
        "source": tmp_path / "new.csv",
        "id_column": "Patient ID",
        "scale": "none",
    }
    assert policy.connection.proxy == "http://proxy:3128"
    assert set(comments) <= set(site.policy.path.read_text().splitlines())
    for rule in ("partners", "targets", "tables"):
        settings.remove(site.policy, rule, name)
        assert not getattr(site.policy.read(), rule)


def test_an_invalid_edit_changes_nothing(site):
    before = site.policy.path.read_bytes()
    with pytest.raises(InputError, match="64 digits"):
        settings.pin(site.policy, "lab", FINGERPRINT[:-1])
    with pytest.raises(JobError, match="was not changed"):
        settings.accept(site.policy, "analysts", "two\nlines")
    assert site.policy.path.read_bytes() == before
