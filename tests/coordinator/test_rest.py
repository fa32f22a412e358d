"""The REST API, used with nothing but its own page."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.coordinator import running
from support.owners import eventually

JOB = {"purpose": "x", "tables": dict.fromkeys("cab", "main"), "target": "c", "clusters": 3}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running(tmp_path_factory.mktemp("rest")) as started:
        for site in "abc":
            started.member(site)
        started.analyst()
        yield started


@pytest.mark.parametrize(
    ("fields", "matrix"),
    [
        ({}, [[0, 0, 1], [0, 0, 1], [1, 1, 0]]),
        ({"method": "classic", "alpha": None}, [[0, 0.25, 0.25], [0.25, 0, 0.25], [0.25, 0.25, 0]]),
        ({"alpha": 2}, [[0, 0, 2], [0, 0, 2], [2, 2, 0]]),
        ({"alpha": {"b": 0.5}}, [[0, 0, 1], [0, 0, 1], [1, 0.5, 0]]),
        ({"alpha": {"b": 0.5, "c": {"a": 3}}}, [[0, 0, 1], [0, 0, 1], [3, 0.5, 0]]),
        ({"describing": ["a"], "share_labels": True}, [[0, 0, 0], [0, 0, 1], [0, 1, 0]]),
        ({"alpha": [[0, 1, 2], [3, 0, 4], [5, 6, 0]]}, [[0, 1, 2], [3, 0, 4], [5, 6, 0]]),
    ],
)
def test_alpha_is_optional_and_can_be_given_by_site_name(service, fields, matrix):
    plan = service.raw("ana").post("/v1/jobs", json=JOB | fields).json()["plan"]
    assert (plan["alpha"], plan["clusters"]) == (matrix, [3])


@pytest.mark.parametrize(
    ("alpha", "cause"),
    [
        ({"typo": 1}, "names a site"),
        ({"a": {"typo": 1}}, "names a site"),
        ({"a": {"a": 1}}, "diagonal"),
        ({"a": -1}, "weights from 0"),
        ("much", "weights from 0"),
    ],
)
def test_a_mistake_in_alpha_is_named(service, alpha, cause):
    reply = service.raw("ana").post("/v1/jobs", json=JOB | {"alpha": alpha})
    assert reply.status_code == 422 and cause in reply.json()["message"]


def test_every_route_parameter_type_and_field_is_described(service):
    api = service.app.openapi()
    operations = [each for path in api["paths"].values() for each in path.values()]
    parameters = [each for operation in operations for each in operation.get("parameters", ())]
    types = api["components"]["schemas"].values()
    fields = [each for schema in types for each in schema.get("properties", {}).values()]
    things = (*operations, *parameters, *types, *fields)
    assert [each for each in things if not each.get("description")] == []
    page = html.unescape(service.raw().get("/docs").text)
    assert all(field["description"].partition("`")[0] in page for field in fields)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_pages_example_runs_with_curl_and_stands_in_the_manual(tmp_path):
    with running(tmp_path, "https") as service:
        for site in ("clinic", "lab"):
            service.member(site)
        credential = service.analyst().credential
        (tmp_path / "pinned.pem").write_text(credential.certificate)
        page = service.raw().get("/docs").text
        example = html.unescape(re.search('id="example"><code>(.*?)</code>', page, re.DOTALL)[1])
        variables = {"URL": credential.url, "TOKEN": credential.token, "PATH": os.environ["PATH"]}
        variables["CURL_CA_BUNDLE"] = str(tmp_path / "pinned.pem")
        with subprocess.Popen(
            ["sh", "-ec", example], env=variables, stdout=subprocess.PIPE
        ) as shell:
            (submitted,) = eventually(lambda: service.analyst().jobs() or shell.poll())
            service.finish(submitted.plan)
            printed = shell.stdout.read().decode()
    sites, end = json.JSONDecoder().raw_decode(printed)
    assert [site["name"] for site in sites] == ["clinic", "lab"]
    assert json.loads(printed[end:])["state"] == "finished"
    assert submitted.plan.weights("clinic") == {"lab": 0.5}
    assert example in (Path(__file__).parents[2] / "docs" / "api.md").read_text()
