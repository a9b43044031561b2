"""Plain data: objects, the spec, results and errors."""
