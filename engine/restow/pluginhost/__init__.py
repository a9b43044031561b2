"""Runs Velero's plugin binaries, as actions and snapshotters."""

from restow.pluginhost.loading import Plugins, load_plugins

__all__ = ["Plugins", "load_plugins"]
