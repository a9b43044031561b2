"""Velero's settings for its data movers and its maintenance Jobs, and what they mean in a given cluster."""
