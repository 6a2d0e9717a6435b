"""Building a weathered dataset: gather, plan, render, write."""
