"""A restore from the command line is listed among Velero's, as a Restore that nothing runs."""

from functools import partial

import pytest

from restow.controller.reconciler import has_final_phase
from support import objects as o
from support.proxy import faulty
from support.rollbacks import next_machine, roll_back

RESTORES = "restores.velero.io"


@pytest.fixture
def run(restored, cluster, crds, ns, monkeypatch, tmp_path):
    next_machine(monkeypatch, tmp_path)
    cluster.create(o.config_map("anchor"), ns)
    return partial(restored, name=ns, velero_namespace=ns)


def test_it_has_its_last_phase_from_the_start_and_goes_with_the_rollback(run, cluster, ns):
    run([o.config_map(), o.service(spec={"type": "Unheard"})])
    restore = cluster.get(RESTORES, ns, ns)
    assert (restore["spec"]["backupName"], restore["metadata"]["generation"]) == ("backup-0", 1)
    assert (restore["status"]["phase"], restore["status"]["errors"]) == ("PartiallyFailed", 1)
    assert has_final_phase(restore)

    run([o.config_map(), o.service()])
    status = cluster.get(RESTORES, ns, ns)["status"]
    assert (status["phase"], "errors" in status) == ("Completed", False)
    assert (roll_back(cluster, ns).summary.exit_status, cluster.get(RESTORES, ns, ns)) == (0, None)


def test_veleros_own_restore_of_that_name_is_left_alone(run, cluster, ns):
    theirs = cluster.create(o.obj("velero.io/v1", "Restore", ns, spec={"backupName": "other"}), ns)
    assert (
        "Velero does not list this restore: it has another of that name"
        in run([o.config_map()]).summary.remarks
    )
    assert (roll_back(cluster, ns).summary.exit_status, cluster.get(RESTORES, ns, ns)) == (0, theirs)


def test_none_is_created_where_the_server_would_drop_its_phase(run, cluster, ns, tmp_path):
    def as_with_a_status_subresource(exchange):
        status, body = exchange.forward()
        exchange.answer(status, body | {"status": {}} if body.get("kind") == "Restore" else body)

    with faulty(cluster, tmp_path, as_with_a_status_subresource) as proxy:
        remarks = run([o.config_map()], into=proxy).summary.remarks
    assert ("would drop the phase" in remarks[-1], cluster.get(RESTORES, ns, ns)) == (True, None)
