import re
import shlex

from support.runs import ROOT, command


def test_its_commands_give_a_running_clone(cluster, ns):
    lines = re.search(r"```sh\n(.*?)\n```", (ROOT / "docs/cloning.md").read_text(), re.DOTALL)[1]
    replicas = []
    for line in lines.replace("stage", ns).splitlines():
        done = command(*shlex.split(line)[1:], "--kubeconfig", cluster.kubeconfig, cwd=ROOT)
        assert done.returncode == 0, done.stderr
        replicas.append(cluster.get("deployments.apps", ns, "web")["spec"]["replicas"])
    assert replicas[0] == 0 < replicas[1]
