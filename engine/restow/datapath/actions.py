"""The only way in which this package reaches a restore."""

from restow.datapath.carrying import DataPathMapping
from restow.datapath.placement.check import PlacementCheck

ACTIONS = [DataPathMapping, PlacementCheck]
