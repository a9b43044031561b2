"""Plumbing that knows nothing of restores: globs, durations, private files, JSON and YAML."""
