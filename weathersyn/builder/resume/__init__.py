"""Doing only what a build lacks: the journal, staging, and what a user has edited."""
