import pytest

from support.coordinator import running


@pytest.fixture
def coordinator(tmp_path):
    with running(tmp_path) as started:
        yield started
