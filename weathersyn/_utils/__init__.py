"""Plumbing that knows nothing of weather or labels."""
