"""Views of a run's results, for people."""
