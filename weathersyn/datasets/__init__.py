"""Labelled datasets: the one in-memory type, and reading, checking, splitting and writing it."""
