"""What a stock Velero loads: our conversions, mappings and rules as one RestoreItemAction."""

from restow.plugin.process import main

__all__ = ["main"]
