"""Leaves out what must not come back."""
