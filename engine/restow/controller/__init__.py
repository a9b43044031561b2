"""Carries out Velero's Restore objects by calling the service."""
