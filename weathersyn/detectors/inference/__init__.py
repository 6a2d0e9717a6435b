"""Running detectors: an adapter for each kind of model, prediction and its cache."""
