"""The built-in restore actions. They load by entry point, like those of anyone else."""
