"""The REST API, used with nothing but its own page."""

import pytest

from support.coordinator import running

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
        ({}, [[0, 1, 1], [1, 0, 1], [1, 1, 0]]),
        ({"method": "classic", "alpha": None}, [[0, 0.25, 0.25], [0.25, 0, 0.25], [0.25, 0.25, 0]]),
        ({"alpha": 2}, [[0, 2, 2], [2, 0, 2], [2, 2, 0]]),
        ({"alpha": {"b": 0.5}}, [[0, 0.5, 1], [1, 0, 1], [1, 0.5, 0]]),
        ({"alpha": {"b": 0.5, "c": {"a": 3}}}, [[0, 0.5, 1], [1, 0, 1], [3, 0.5, 0]]),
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
