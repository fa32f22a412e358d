import pytest

from clearradius_site.agent.state import Site
from support.coordinator import running
from support.owners import Pair


@pytest.fixture
def site(tmp_path):
    with Site.create(tmp_path / "state") as site:
        yield site


@pytest.fixture
def coordinator(tmp_path):
    with running(tmp_path / "coordinator") as server:
        yield server


@pytest.fixture
def pair(tmp_path, coordinator):
    with Pair(tmp_path, coordinator) as pair:
        yield pair
