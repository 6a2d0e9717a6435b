"""Accuracy against one parameter of one effect."""
