"""A module for each command, or family of commands. Each lists its own in COMMANDS."""
