"""Finding images that show the same scene: copies, altered copies and neighbouring frames."""
