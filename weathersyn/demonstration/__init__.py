"""Drawn street scenes, so that weathersyn can be tried without a download."""
