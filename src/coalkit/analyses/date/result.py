"""What `date` returns."""

import functools
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from coalkit.analyses.infer.drawn import are_binomials
from coalkit.arrays import Floats
from coalkit.errors import InputError
from coalkit.formats.json_values import plain
from coalkit.formats.trees.newick import format_newick
from coalkit.models.clade_names import CladeNames
from coalkit.models.dated_history import DatedPulse, Deme, Interval, Migration, Populations, Size, Split
from coalkit.models.sample import Sample
from coalkit.models.tree import Tree

if TYPE_CHECKING:
    from demes import Graph
    from matplotlib.figure import Figure

    from coalkit.drawing.tips import TipStyle

MOST_TOLD = 5
"""Of each kind of event, in the summary. The tables have the rest."""
TimeUnit = Literal["years", "generations", "calibration", "relative"]
AGE_TITLES = {
    "years": "Years ago",
    "generations": "Generations ago",
    "calibration": "Age, in the calibration's unit",
    "relative": "Age, relative to the root's split",
}


@dataclass(frozen=True)
class Scale:
    """What turned mutations into time."""

    mutation_rate: float | None = None
    generation_time: float | None = None
    sites: float | None = None
    """The callable sites, variable or not."""
    sites_source: str | None = None
    """Where their number comes from. It completes a sentence after "from"."""
    diversity: float | None = None
    """The populations' mean heterozygosity for each site, which those sites imply."""
    has_generations: bool = False
    """If not, sizes and rates of migration are given as if the unit of time were one generation."""


@dataclass(frozen=True, eq=False)
class PairFit:
    populations: tuple[str, str]
    p_value: float
    """Small if the history does not explain this pair's spectrum."""
    observed: Floats
    """SNPs by their minor allele's copies in each, shaped (copies + 1, copies + 1). NaN in unused cells."""
    fitted: Floats
    standard_error: Floats
    """Of each observed count, from the blocks, so that it allows for linkage."""


@dataclass(frozen=True, eq=False)
class SpectrumFit:
    p_value: float | None
    """Of the worst pair, allowing for the number of pairs. None if there are too few blocks."""
    pairs: tuple[PairFit, ...]
    """The worst first. Among many populations, only the worst are listed."""
    widening: float
    """The factor by which the misfit has widened the intervals."""


@dataclass(frozen=True)
class OpenMigration:
    """Migration that is not in the history, but that the data do not rule out. It widens the intervals."""

    between: tuple[Populations, Populations]
    support: float


@dataclass(frozen=True)
class RelaxedClock:
    rate: float
    """The mean over branches and loci, in substitutions for each site and unit of the ages."""
    interval: Interval
    spread: float
    """The standard deviation of a tip's log rate. It is 0 for a strict clock."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class DrawnDating:
    """The part of a dated history that its figure shows."""

    time_unit: TimeUnit
    """Relative ages have the root's split at 1."""
    tree: Tree
    """The major tree, with lengths in that unit."""
    splits: tuple[Split, ...]
    """The oldest first."""
    sizes: tuple[Size, ...]
    admixture: tuple[DatedPulse, ...] = ()
    migration: tuple[Migration, ...] = ()
    demes: tuple[Deme, ...]
    """The tips come first, in the order of `populations`."""
    scale: Scale
    populations: Populations

    @functools.cached_property
    def clade_names(self) -> CladeNames:
        """With numerals for the clades that the summary speaks of."""
        told = {each.populations for each in self.splits[:MOST_TOLD]}
        mentioned = [
            each.populations
            for each in self.demes
            if each.parent is not None and self.demes[each.parent].populations in told
        ]
        mentioned += [group for each in self.admixture for group in (each.populations, each.source)]
        return CladeNames(self.tree, [*mentioned, *(each.source for each in self.migration)])

    def figure(self) -> "Figure":
        """The history against a time axis, with sizes as widths, as a Matplotlib figure."""
        return self.figures()["history"]

    def figures(self, style: "TipStyle | None" = None) -> dict[str, "Figure"]:
        """That figure, by the stem of its files."""
        # Matplotlib is slow to import.
        from coalkit.drawing.dated_history import draw_history
        from coalkit.drawing.tips import TipStyle

        history = draw_history(
            self.demes,
            self.splits,
            self.admixture,
            self.migration,
            unsized=[each.populations for each in self.sizes if each.size is None],
            age_title=AGE_TITLES[self.time_unit],
            size_title="Diploid size" if self.scale.has_generations else "Relative size",
            style=style or TipStyle(italic=are_binomials(self.populations)),
            numerals={} if style and style.bare else self.clade_names.numerals,
        )
        return {"history": history}

    def _repr_svg_(self) -> str:
        from coalkit.drawing.style import to_svg

        return to_svg(self.figure())


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Dating(DrawnDating):
    """A dated history, how sure it is, and what it was made from. In a notebook it draws itself."""

    open_migration: tuple[OpenMigration, ...] = ()
    fit: SpectrumFit | None = None
    clock: RelaxedClock | None = None
    """Spectra give a `fit`, and gene trees a `clock`."""
    model_source: Literal["inferred", "given"]
    migration_was_tested: bool = False
    step_error: float = 0.0
    """The greatest share by which an age would move if migration were computed in twice as many steps."""
    copies: tuple[int, ...] = ()
    """Of each population, in the spectra."""
    least_minor_copies: int = 1
    """The cells with fewer are not used. It is 1 unless rare alleles were filtered out or are in doubt."""
    num_snps: int = 0
    num_blocks: int
    input_kind: str
    seed: int
    summary: dict[str, int]
    """Counts of what was read and left out."""
    warnings: tuple[str, ...] = ()
    samples: tuple[Sample, ...] = ()
    set_aside: tuple[str, ...] = ()

    @property
    def newick(self) -> str:
        return format_newick(self.tree)

    def to_dict(self) -> dict[str, Any]:
        """The fields of `--json`, as values that `json.dumps` takes."""
        return plain({each.name: getattr(self, each.name) for each in fields(self)} | {"tree": self.newick})

    def demes_model(self) -> "Graph":
        """The history as a `demes.Graph`, which msprime simulates. It needs `scale.has_generations`."""
        from coalkit.formats.graphs.dated_demes import dated_demes

        if not self.scale.has_generations:
            remedy = (
                "--generation-time, and calibrate in years"
                if self.time_unit == "calibration"
                else "--mutation-rate and the callable sites, or --calibrate and --generation-time"
            )
            raise InputError(
                f"a demes model needs sizes in individuals, and these are only relative; give {remedy}"
            )
        return dated_demes(self.demes, self.admixture, self.migration, self.scale.generation_time)

    def __repr__(self) -> str:
        text = self.newick if len(self.newick) <= 600 else self.newick[:600] + "..."
        return f"<Dating of {len(self.populations):,} populations, in {self.time_unit} time: {text}>"
