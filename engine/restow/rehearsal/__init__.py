"""A throwaway Kubernetes control plane on this machine: a real etcd and a real kube-apiserver."""

from restow.rehearsal.plane import ControlPlane, stop_kept

__all__ = ["ControlPlane", "stop_kept"]
