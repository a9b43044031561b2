"""Takes the source cluster's marks off what comes back."""
