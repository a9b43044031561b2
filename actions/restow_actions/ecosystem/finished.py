"""Kinds that stand for one run of some work. Without its status, a run that had ended would look new."""

from typing import NamedTuple

from restow.sdk import Obj, dig, find


class Ending(NamedTuple):
    """The work has ended if the status has one of these values at the path, or any value if none is given."""

    path: str = ""
    values: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()  # Any of these shows it too. Each is a type, `=` and a status.

    def shows_in(self, status: Obj | None) -> bool:
        conditions = (f"{dig(each, 'type')}={dig(each, 'status')}" for each in find(status, "conditions/*"))
        if any(condition in self.conditions for condition in conditions):
            return True
        found = find(status, self.path) if self.path else []
        return any(value in self.values if self.values else value for value in found)


_TEKTON = Ending("completionTime", conditions=("Succeeded=True", "Succeeded=False"))
_KUBEFLOW = Ending("completionTime", conditions=("Succeeded=True", "Failed=True"))
_LIKE_A_JOB = Ending(conditions=("Complete=True", "Failed=True"))
_PERCONA = Ending("state", ("Succeeded", "Failed", "ready", "error", "rejected"))
_KUBEBLOCKS = Ending("phase", ("Succeed", "Failed", "Cancelled", "Aborted"))
ENDINGS = {
    "workflows.argoproj.io": Ending("phase", ("Succeeded", "Failed", "Error")),
    "analysisruns.argoproj.io": Ending("phase", ("Successful", "Failed", "Error", "Inconclusive")),
    "experiments.argoproj.io": Ending("phase", ("Successful", "Failed", "Error", "Inconclusive")),
    **{f"{kind}runs.tekton.dev": _TEKTON for kind in ("pipeline", "task", "custom")},
    **{f"{kind}jobs.kubeflow.org": _KUBEFLOW for kind in ("pytorch", "tf", "mpi", "xgboost", "paddle")},
    "trainjobs.trainer.kubeflow.org": _LIKE_A_JOB,
    "jobs.batch.volcano.sh": Ending("state/phase", ("Completed", "Failed", "Terminated")),
    "builds.build.openshift.io": Ending("phase", ("Complete", "Failed", "Error", "Cancelled")),
    "sparkapplications.sparkoperator.k8s.io": Ending("applicationState/state", ("COMPLETED", "FAILED")),
    "rayjobs.ray.io": Ending("jobDeploymentStatus", ("Complete", "Failed")),
    "jobsets.jobset.x-k8s.io": Ending("terminalState"),
    "backups.postgresql.cnpg.io": Ending("phase", ("completed", "failed")),
    # A restore that ran again would put old data over the data that has just come back.
    **{f"perconaxtradbcluster{kind}.pxc.percona.com": _PERCONA for kind in ("backups", "restores")},
    **{f"perconaservermongodb{kind}.psmdb.percona.com": _PERCONA for kind in ("backups", "restores")},
    **{f"medusa{kind}jobs.medusa.k8ssandra.io": Ending("finishTime") for kind in ("backup", "restore")},
    **{f"opsrequests.{group}.kubeblocks.io": _KUBEBLOCKS for group in ("apps", "operations")},
    "restores.k8s.mariadb.com": _LIKE_A_JOB,
    "virtualmachinerestores.snapshot.kubevirt.io": Ending("complete"),
    "virtualmachineinstancemigrations.kubevirt.io": Ending("phase", ("Succeeded", "Failed")),
    "certificaterequests.cert-manager.io": Ending("conditions/*/reason", ("Issued", "Denied", "Failed")),
}
