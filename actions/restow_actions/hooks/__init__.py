"""Velero's restore hooks: init containers that a Pod gets, and commands that are run in it."""

from restow.sdk import Action
from restow_actions.hooks.action import Hooks

ACTIONS: list[type[Action]] = [Hooks]
