"""Training a detector: its data, live weather and presets."""
