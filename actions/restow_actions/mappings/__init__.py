"""Fits items to a target whose namespaces, classes, registries, zones or nodes have other names."""
