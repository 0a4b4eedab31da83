"""What is done about flawed samples."""

from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Integers
from coalkit.formats.genotypes.calls import Calls, Copies


@dataclass(frozen=True, eq=False)
class Treatment:
    """The flags have an entry for each sample."""

    is_left_out: Booleans
    is_one_copy: Booleans
    merged_batches: tuple[tuple[Integers, Copies], ...] = ()
    """Samples with their ploidies. Where all of a batch is missing, it is taken as homozygous for REF."""

    @property
    def changes_calls(self) -> bool:
        return bool(self.is_one_copy.any() or self.merged_batches)

    def of_calls(self, calls: Calls, first_row: int) -> Calls:
        """The allele of a single copy is drawn by the SNPs' place alone, so every seed sees the same data."""
        if not (self.changes_calls or self.is_left_out.any()):
            return calls
        alt, copies = calls.alt.copy(), calls.copies.copy()
        for batch, ploidy in self.merged_batches:
            gaps = np.flatnonzero(~copies[:, batch].any(axis=1))
            copies[np.ix_(gaps, batch)] = ploidy
        single = np.flatnonzero(self.is_one_copy)
        draws = np.random.default_rng(first_row).random((len(alt), len(single)), dtype=np.float32)
        alt[:, single], copies[:, single] = draws * copies[:, single] < alt[:, single], copies[:, single] > 0
        alt[:, self.is_left_out] = copies[:, self.is_left_out] = 0
        if calls.phase is None:
            return calls._replace(alt=alt, copies=copies)
        phase = calls.phase * ~self.is_left_out
        phase[:, single] &= 3
        return calls._replace(alt=alt, copies=copies, phase=phase)
