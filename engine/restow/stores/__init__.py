"""Velero's object stores: a folder, S3, GCS or Azure."""
