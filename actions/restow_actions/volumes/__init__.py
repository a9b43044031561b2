"""Which volumes come back, and what becomes of their claims."""
