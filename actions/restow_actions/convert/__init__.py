"""Built-in objects of API versions that the target does not serve, or with values that it refuses."""

from restow.sdk import Action
from restow_actions.convert.action import ConvertApi
from restow_actions.convert.validation import CheckFields, ConvertFields

ACTIONS: list[type[Action]] = [ConvertApi, ConvertFields, CheckFields]
