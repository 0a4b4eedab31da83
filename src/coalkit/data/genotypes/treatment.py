"""What is done about flawed samples, to their calls and to their haplotypes."""

from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Integers
from coalkit.data.haplotypes.locus import Locus
from coalkit.formats.genotypes.calls import Calls, Copies


@dataclass(frozen=True, eq=False)
class Treatment:
    """Each is by sample."""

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
        return calls._replace(alt=alt, copies=copies)

    def of_locus(self, locus: Locus, number_of: dict[str, int]) -> Locus:
        """`number_of` gives each sample's place. A haplotype bears its sample's name, perhaps numbered."""
        sample = np.array(
            [
                number_of.get(name, number_of.get(name.rpartition("_")[0], -1))
                for name in locus.haplotype_names
            ]
        )
        is_further = np.diff(sample, prepend=-1) == 0
        return locus.of_haplotypes(
            (sample < 0) | ~(self.is_left_out[sample] | self.is_one_copy[sample] & is_further)
        )
