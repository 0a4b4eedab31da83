"""A branch of a population tree, with names and with its uncertainty."""

from dataclasses import dataclass

FAINT_SUPPORT = 0.1
"""An edge with less is not described. Four placements that fit alike would each have a quarter."""
WEAK_SUPPORT = 0.9
SURE_SUPPORT = 0.95
NO_PROPORTION = "the proportion cannot be identified, since branch lengths can make up for it"


@dataclass(frozen=True)
class SupportParts:
    """Estimates of the chance that a claim is right. Each sees a failure that the others miss, so the claim's
    support is the least of them. A part is None where it does not apply."""

    resamples: float
    """The share of the resampled data sets whose best model makes the claim."""
    likelihood: float | None = None
    """The share of the likelihood, among the models that were compared, of those that make it."""
    interval: float | None = None
    """The same against a length or proportion of 0, which the claim's interval is consistent with."""
    root: float | None = None
    """Where divergence placed the root: the chance that it lies outside the clade."""
    gene_flow: float | None = None
    """Where gene flow shows but was not fitted: the chance that it did not make the clade."""
    stability: float | None = None
    """The chance that no one class of SNPs made the claim, as an artefact would."""


def support_of(parts: SupportParts | None) -> float | None:
    """None for a claim that was not tested."""
    return None if parts is None else min(part for part in vars(parts).values() if part is not None)


@dataclass(frozen=True)
class Branch:
    populations: tuple[str, ...]
    """Those below the branch."""
    length: float | None
    """In coalescent units; None if the data cannot tell it, and then `note` says why."""
    interval: tuple[float | None, float | None] = (None, None)
    """A 95% interval. An end is None if it was not computed, or if the data set no limit."""
    support: float | None = None
    """From 0 to 1; None for a tip, for a clade that the outgroup dictates, or without resampling."""
    uncorrected_length: float | None = None
    """The maximum-likelihood length. It differs from `length` only for haplotypes."""
    note: str | None = None
    quartets: tuple[float, ...] | None = None
    """For gene trees: the shares of the quartets around the branch that have its topology, and each other
    one."""
    support_parts: SupportParts | None = None
    substitutions: float | None = None
    """The length for each site, at the mean rate of the loci; None unless the gene trees have lengths."""
    substitutions_interval: tuple[float | None, float | None] = (None, None)


def format_support(support: float) -> str:
    """Two decimals, but never rounded up to certainty."""
    return "1" if support == 1 else f"{min(support, 0.99):.2f}"


@dataclass(frozen=True)
class Admixture:
    """An admixed node of a graph, with names and with its uncertainty."""

    populations: tuple[str, ...]
    """Those below the admixed node."""
    major_source: tuple[str, ...]
    """The populations below the larger parent's other child."""
    minor_source: tuple[str, ...]
    proportion: float
    """The minor parent's share."""
    interval: tuple[float | None, float | None] = (None, None)
    """A 95% interval of the proportion."""
    support: float | None = None
    """That these populations are admixed, whatever their sources; None without resampling."""
    direction_support: float | None = None
    """That they are admixed from these two sources."""
    note: str | None = None
    support_parts: SupportParts | None = None
    direction_support_parts: SupportParts | None = None

    @property
    def has_proportion(self) -> bool:
        """If not, `proportion` is just one of many values that fit equally well."""
        return NO_PROPORTION not in (self.note or "") and self.interval != (0, 1)

    @property
    def is_faint(self) -> bool:
        return self.support is not None and self.support < FAINT_SUPPORT
