import pytest

from tests.support.server import running_server


@pytest.fixture(scope="session")
def server():
    """A real server with the default limits. Tests that disturb a server start their own."""
    with running_server("--workers", 2) as running:
        yield running
