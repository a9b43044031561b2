"""The flags, ConfigMaps and version of Velero's node agent and server, from a cluster, a backup or files."""
