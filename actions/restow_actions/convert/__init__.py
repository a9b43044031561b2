"""Built-in objects of API versions that the target does not serve."""

from restow.sdk import Action
from restow_actions.convert.action import ConvertApi

ACTIONS: list[type[Action]] = [ConvertApi]
