"""A drill: restores a backup into scratch namespaces, checks the application, and removes it again."""
