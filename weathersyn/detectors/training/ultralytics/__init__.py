"""Everything that overrides a part of Ultralytics' training."""
