"""Keeps a copy of each journal in the cluster, so that a colleague can finish or roll back the restore.

The copy is in Secrets, in one namespace that is called its home. That is kube-system, or else the restore's
only namespace. Saved objects are encrypted, each with a key that is in the object's own namespace.
"""
