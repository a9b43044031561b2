"""CustomResourceDefinitions, made to fit the target's apiextensions API."""

from restow.sdk import Action
from restow_actions.crds.action import ConvertCrd

ACTIONS: list[type[Action]] = [ConvertCrd]
