"""What every step of one run of `infer` shares."""

from dataclasses import dataclass, replace
from pathlib import Path

from coalkit.analyses.infer.settings import Settings
from coalkit.runtime.parallel import Workers


@dataclass(frozen=True, eq=False)
class Run:
    populations: tuple[str, ...]
    outgroup: int
    """Its populations as bits; 0 for none."""
    settings: Settings
    seed: int
    checkpoint: Path | None
    workers: Workers

    def for_units(self, count: int) -> "Run":
        """One locus or block cannot be resampled."""
        return (
            self
            if count > 1
            else replace(self, settings=replace(self.settings, bootstrap=0, check_fit=False))
        )
