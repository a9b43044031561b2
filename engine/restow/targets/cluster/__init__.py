"""Writing to a cluster, for real or as a dry run."""

from restow.targets.cluster.target import ClusterTarget

__all__ = ["ClusterTarget"]
