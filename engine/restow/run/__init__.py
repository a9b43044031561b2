"""Running a plan: each item's actions, its write, its tasks and its result."""
