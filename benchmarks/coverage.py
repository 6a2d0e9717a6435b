"""How often the 95% intervals hold the true score, by simulation: `python -m benchmarks.coverage`."""

from tests.scoring.simulation import coverage

if __name__ == "__main__":
    for scenes in (30, 100, 300):
        print(
            scenes, "scenes:", ", ".join(f"{name} {share:.1%}" for name, share in coverage(1000, scenes, 1000).items())
        )
