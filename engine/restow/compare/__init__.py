"""Looks into backups and compares them, with each other or with a cluster. Nothing here writes."""
