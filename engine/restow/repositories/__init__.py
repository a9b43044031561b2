"""Reads the files of volumes out of kopia and restic repositories, through those programs."""
