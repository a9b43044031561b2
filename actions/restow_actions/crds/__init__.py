"""CustomResourceDefinitions, made to fit the target's apiextensions API."""
