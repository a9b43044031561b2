"""The entry point that an environment installed from an older checkout still names."""

from restow.nodeagent.config_mapping import DataPathMapping
from restow.placement.check import PlacementCheck

ACTIONS = [DataPathMapping, PlacementCheck]
