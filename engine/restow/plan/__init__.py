"""Which items of a backup are restored, and in what order."""

from restow.plan.planner import make_plan

__all__ = ["make_plan"]
