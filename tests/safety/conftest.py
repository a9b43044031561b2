import pytest


@pytest.fixture
def has(cluster):
    """Creates cluster-wide objects that no other test may meet."""
    paths = []

    def create(resource, obj):
        paths.append(cluster.path(resource, name=cluster.create(obj)["metadata"]["name"]))

    yield create
    for path in paths:
        cluster.call("DELETE", path)
