"""Everything that overrides a part of Ultralytics' training."""

from weathersyn.detectors.environment import prepare

prepare()  # also in a loader's worker, which starts by importing these modules
