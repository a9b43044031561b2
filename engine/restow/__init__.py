"""Restore, transform and rehearse Velero backups."""
