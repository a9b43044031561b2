import pytest

from support.services import Obstacle, put_backup, serving


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


@pytest.fixture
def client(tmp_path, cluster, store):
    with serving(tmp_path, cluster) as (_, client):
        yield client


@pytest.fixture
def obstacle(cluster, ns, store):
    """It holds up restores of the backup `held`, of the schedule `nightly`."""
    put_backup(store, "held", Obstacle.objects, ns, schedule="nightly")
    return Obstacle(cluster, ns)
