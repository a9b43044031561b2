"""Talking to Kubernetes: the client, discovery and a local control plane."""
