"""Velero's restore hooks: init containers that a Pod gets, and commands that are run in it."""
