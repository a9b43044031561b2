"""Velero's backups: reading them in every form, and writing them."""
