"""Guards: each keeps a restore from harming the target, or from failing in silence."""
