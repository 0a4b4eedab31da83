"""What is done about flawed samples and sites."""

from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.data.genotypes.frequencies import SampleModels
from coalkit.data.genotypes.parts import Part
from coalkit.formats.genotypes.calls import UNPLACED_COPY, Calls, Copies

PARALOGUE_DEVIATIONS = 2.5
"""Where paralogues are known to be, a site goes if it has so many more heterozygotes than a half. That loses
under 1% of the sound SNPs whose frequency is a half, and hardly any others."""


@dataclass(frozen=True, eq=False)
class Treatment:
    is_left_out: Booleans
    """For each sample."""
    may_lean: Booleans
    """The samples with calls from few reads, once some of those have been seen to favour REF."""
    models: SampleModels
    merged_batches: tuple[tuple[Integers, Copies], ...] = ()
    """Samples with their ploidies. Where all of a batch is missing, it is taken as homozygous for REF."""
    has_paralogues: bool = False
    regions: tuple[range, ...] = ()
    """The rows of the store that are set aside."""
    parts: frozenset[Part] = frozenset()
    """Those that are set aside."""

    @classmethod
    def none(cls, num_samples: int) -> "Treatment":
        is_left_out, may_lean = np.zeros((2, num_samples), dtype=bool)
        return cls(is_left_out, may_lean, SampleModels.as_called(num_samples))

    @property
    def uses_reads(self) -> bool:
        return bool(self.models.ploidy.any())

    @property
    def drops_sites(self) -> bool:
        return bool(self.has_paralogues or self.regions or self.parts)

    @property
    def changes_calls(self) -> bool:
        return bool(self.models.is_special.any() or self.merged_batches or self.drops_sites)

    def of_calls(self, calls: Calls, rows: Integers) -> Calls:
        """`rows` are the SNPs' in the store. What is left out keeps its place, and has no calls."""
        if not (self.merged_batches or self.drops_sites or self.is_left_out.any() or calls.phase is not None):
            return calls
        alt, copies = calls.alt.copy(), calls.copies.copy()
        for batch, ploidy in self.merged_batches:
            gaps = np.flatnonzero(~copies[:, batch].any(axis=1))
            copies[np.ix_(gaps, batch)] = ploidy
        is_dropped = self._dropped_sites(calls, rows)
        depths, phase = (None if each is None else each.copy() for each in (calls.depths, calls.phase))
        for layer in (alt, copies, depths):
            if layer is not None:
                layer[is_dropped] = layer[:, self.is_left_out] = 0
        if phase is not None:
            phase[is_dropped] = np.minimum(phase[is_dropped], UNPLACED_COPY)
            phase[:, self.is_left_out] = 0
            phase[:, self.models.is_one_copy] &= 3
        return calls._replace(alt=alt, copies=copies, depths=depths, phase=phase)

    def _dropped_sites(self, calls: Calls, rows: Integers) -> Booleans:
        is_dropped = (
            calls.is_transition() if Part.TRANSITIONS in self.parts else np.zeros(len(calls.alt), bool)
        )
        for region in self.regions:
            is_dropped |= (rows >= region.start) & (rows < region.stop)
        if self.has_paralogues:
            is_dropped |= self.heterozygote_excess(calls) > PARALOGUE_DEVIATIONS
        return is_dropped

    def shows_both_alleles(self, calls: Calls) -> tuple[Booleans, np.ndarray]:
        """For each diploid call: whether it does, and the chance that a heterozygote would."""
        shows, chance = calls.is_heterozygous() & (calls.copies == 2), (calls.copies == 2).astype(np.float32)
        if calls.depths is not None and self.uses_reads:
            first, second = calls.depths[:, :, 0], calls.depths[:, :, 1]
            reads = (first + second.astype(np.float32)) * (self.models.ploidy == 2)
            shows = _where(reads > 0, (first > 0) & (second > 0), shows)
            chance = _where(reads > 0, 1 - np.exp2(1 - reads), chance)
        return shows, chance

    def heterozygote_excess(self, calls: Calls) -> Floats:
        """For each SNP, in standard deviations past the half that random mating gives at most."""
        shows, chance = self.shows_both_alleles(calls)
        expected = chance / 2
        deviation = np.sqrt((expected * (1 - expected)).sum(axis=1) + 1e-9)
        return (np.count_nonzero(shows, axis=1) - expected.sum(axis=1)) / deviation

    def as_copies(self, calls: Calls) -> Calls:
        """For what needs whole copies: one is drawn from each call that is worth fewer than it has.

        The draws depend on the SNPs' place alone, so every seed sees the same data.
        """
        is_single = self.models.is_one_copy | (self.models.ploidy == 2)
        if not is_single.any() or not len(calls.alt):
            return calls
        alt, total, is_drawn = calls.alt, calls.copies, self.models.is_one_copy
        if calls.depths is not None:
            reads = calls.depths[:, :, 0] + calls.depths[:, :, 1].astype(np.float32)
            has_reads = (reads > 0) & is_single & (self.models.ploidy > 0)
            alt, total = _where(has_reads, calls.depths[:, :, 1], alt), _where(has_reads, reads, total)
            is_drawn = is_drawn | has_reads
        draws = np.random.default_rng([len(alt), int(calls.position[0]) + 1]).random(alt.shape, np.float32)
        return calls._replace(
            alt=_where(is_drawn, draws * total < alt, calls.alt),
            copies=_where(is_drawn, total > 0, calls.copies),
        )


def _where(holds: Booleans, then: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """`numpy.where` takes several times as long if the condition changes at random from call to call."""
    return then * holds + otherwise * ~holds
