"""Built-in objects of API versions that the target does not serve, or with values that it refuses."""
