"""Scoring models on a built dataset: predict, score, compare and report."""
