from restow.sdk import Action

ACTIONS: list[type[Action]] = []
