import pytest

from clearradius_site.summarise.build import summarise
from support.coordinator import running
from support.federation import SITES, blobs, table_of
from support.owners import Pair


@pytest.fixture(scope="session")
def tables():
    """Each partner lacks some of the target's records and holds some others."""
    return {
        site: table_of(blobs(seed, 140)[6 * seed :][:120], range(6 * seed, 6 * seed + 120))
        for seed, site in enumerate(SITES)
    }


@pytest.fixture(scope="session")
def summaries(tables):
    return {site: summarise(table) for site, table in tables.items()}


@pytest.fixture
def pair(tmp_path):
    with running(tmp_path / "coordinator") as coordinator, Pair(tmp_path, coordinator) as pair:
        yield pair
