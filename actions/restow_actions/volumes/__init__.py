"""Which volumes come back, and what becomes of their claims."""

from restow.sdk import Action
from restow_actions.volumes.binding import Claim, Volume
from restow_actions.volumes.data import RestoreData
from restow_actions.volumes.sizes import MinimumDiskSize

ACTIONS: list[type[Action]] = [Volume, Claim, RestoreData, MinimumDiskSize]
