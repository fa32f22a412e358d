import pytest

from clearradius.request import build_request
from clearradius_shared.errors import InputError
from clearradius_shared.plan import JobRequest

SITES = {"rna": "main", "clinic": "main"}


def request(**options):
    return build_request(SITES, purpose="Subtypes", clusters=3, **options)


def test_a_describing_site_has_no_weight_and_needs_the_labels():
    job = request(alpha=[2, 3], describing={"deaths": "2024"})
    assert job.tables == SITES | {"deaths": "2024"}
    assert (job.describing, job.clustering_sites) == (("deaths",), ("clinic", "rna"))
    assert [job.weights(site) for site in job.sites] == [{"rna": 2}, {}, {"clinic": 3}]
    assert job.share_labels


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"describing": ["rna"]}, "other than the target"),
        ({"describing": ["clinic"]}, "neither gives nor gets a weight"),
        ({"share_labels": False}, "if the labels are shared"),
    ],
)
def test_a_plan_cannot_cluster_on_a_describing_site(change, words):
    with pytest.raises(InputError, match=words):
        JobRequest.checked(**request(describing={"deaths": "main"}).model_dump() | change)


def test_a_site_is_named_in_one_role():
    with pytest.raises(InputError, match="cannot both cluster and only describe"):
        request(describing={"clinic": "main"})
