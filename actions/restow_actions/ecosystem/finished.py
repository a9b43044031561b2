"""Kinds that stand for one run of some work. Without its status, a run that had ended would look new."""

from typing import NamedTuple

from restow.sdk import Obj, find


class Ending(NamedTuple):
    """The work has ended if the status has one of these values at the path, or any value if none is given."""

    path: str
    values: tuple[str, ...] = ()

    def shows_in(self, status: Obj | None) -> bool:
        return any(value in self.values if self.values else value for value in find(status, self.path))


_COMPLETION = Ending("completionTime")
ENDINGS = {
    "workflows.argoproj.io": Ending("phase", ("Succeeded", "Failed", "Error")),
    "analysisruns.argoproj.io": Ending("phase", ("Successful", "Failed", "Error", "Inconclusive")),
    "experiments.argoproj.io": Ending("phase", ("Successful", "Failed", "Error", "Inconclusive")),
    **{f"{kind}runs.tekton.dev": _COMPLETION for kind in ("pipeline", "task", "custom")},
    **{f"{kind}jobs.kubeflow.org": _COMPLETION for kind in ("pytorch", "tf", "mpi", "xgboost", "paddle")},
    "builds.build.openshift.io": Ending("phase", ("Complete", "Failed", "Error", "Cancelled")),
    "sparkapplications.sparkoperator.k8s.io": Ending("applicationState/state", ("COMPLETED", "FAILED")),
    "rayjobs.ray.io": Ending("jobDeploymentStatus", ("Complete", "Failed")),
    "jobsets.jobset.x-k8s.io": Ending("terminalState"),
    "backups.postgresql.cnpg.io": Ending("phase", ("completed", "failed")),
    "virtualmachineinstancemigrations.kubevirt.io": Ending("phase", ("Succeeded", "Failed")),
    "certificaterequests.cert-manager.io": Ending("conditions/*/reason", ("Issued", "Denied", "Failed")),
}
