"""What `infer` returns."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from coalkit.analyses.infer.drawn import DrawnInference, are_binomials
from coalkit.arrays import Floats
from coalkit.formats.json_values import plain
from coalkit.formats.trees.newick import format_newick
from coalkit.models.branch import SupportParts
from coalkit.models.sample import Sample
from coalkit.models.tree import Tree

EvidenceKind = Literal["gene trees", "haplotypes", "frequencies"]


@dataclass(frozen=True)
class Plan:
    """What a run set out to do, and why. Each reason completes a sentence after "because"."""

    evidence: EvidenceKind
    evidence_reason: str
    model: Literal["tree", "graph"]
    most_edges: int
    edges_are_fixed: bool
    """If not, edges are added for as long as the data support them."""
    model_reason: str
    search: Literal["full", "from starts", "none", "pairwise"]
    search_reason: str


@dataclass(frozen=True)
class RankedTree:
    """One of the best few trees, with uncorrected lengths."""

    tree: str
    log_likelihood: float
    difference: float
    """Its log-likelihood less the best tree's."""
    standard_error: float
    """The Monte Carlo error of `difference`."""
    difference_without_outliers: float
    """The same over the loci that were fitted. This is what ranks the trees."""


@dataclass(frozen=True)
class Candidate:
    """One of the trees that the user asked to compare, with its lengths fitted."""

    tree: str
    log_likelihood: float
    standard_error: float
    difference: float
    """Its log-likelihood less the best candidate's."""
    difference_without_outliers: float
    """The same over the loci that were fitted. This is what picks the best, and what is tested."""
    p_value: float | None
    """Small if the candidate is worse than the best by more than chance (Shimodaira-Hasegawa test)."""
    favoured_by: tuple[str, ...]
    """The loci that are most likely under this candidate, the strongest first."""
    locus_log_likelihoods: tuple[float, ...]


@dataclass(frozen=True)
class MisfitPair:
    populations: tuple[str, str]
    z: float


@dataclass(frozen=True, eq=False)
class Misfit:
    """The data, beside what the fitted tree predicts."""

    z: Floats
    """In standard errors, shaped (populations, populations). Positive if two lie closer in the data
    than the population tree predicts, as after gene flow between them. NaN where unknown."""
    threshold: float
    """If the tree is right, there is about a 5% chance that any pair passes this."""
    pairs: tuple[MisfitPair, ...]
    """Those past the threshold, the worst first."""
    worst_populations: tuple[str, ...]
    """The populations in those pairs, the worst explained first."""


@dataclass(frozen=True)
class HeldOut:
    """What this many edges gained over the last number that was supported, on blocks that their search had
    not seen."""

    edges: int
    gain: float
    standard_error: float
    is_supported: bool


@dataclass(frozen=True)
class RankedGraph:
    graph: str
    log_likelihood: float
    difference: float
    """Its log-likelihood less the likeliest graph's."""
    weight: float
    """Its share of the belief, among the graphs that were found."""
    distance: float
    """In how many sets of populations it is expected to be wrong, under that belief."""


@dataclass(frozen=True)
class Residual:
    populations: tuple[str, ...]
    z: float
    """The observed f4(A,B;C,D) less the fitted one, in standard errors. The order makes it positive."""


@dataclass(frozen=True)
class StabilityTest:
    """What the rest of the SNPs say of a claim, once one part that artefacts follow is taken away."""

    claim: str
    """An `edge`, a `clade` or the `root`."""
    populations: tuple[str, ...]
    """Those that are admixed, in the clade, or on one side of the root."""
    part: str
    rest: str
    chance: float
    """That this part alone made the claim."""
    proportion: float | None = None
    """Of an edge, in the rest."""


@dataclass(frozen=True, kw_only=True)
class GeneFlow:
    """How the search for admixture edges went, and how well its graph fits."""

    held_out: tuple[HeldOut, ...] = ()
    """Empty if the number of edges was given, or if no edge came near to being supported."""
    is_at_limit: bool = False
    """Whether the search stopped at the default's limit on edges, so that there may be more."""
    searches: int = 0
    searches_at_best: int = 0
    resamples: int = 0
    num_close_graphs: int = 0
    close_graphs: tuple[RankedGraph, ...] = ()
    """The reported graph, then those that the blocks cannot separate from the likeliest."""
    residuals: tuple[Residual, ...] = ()
    """The worst first."""
    residual_threshold: float | None = None
    """If the graph is right, there is under a 5% chance that any residual passes this."""
    detectable_share: float | None = None
    """The pulse that the search would have found four times in five, for the median pair of populations that
    are not sisters. None if an edge was fitted, or if not even a half would have shown."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Inference(DrawnInference):
    """A population tree, how sure it is, and what it was made from. In a notebook it draws itself."""

    gene_flow: GeneFlow | None = None
    """None if gene flow was not looked for."""
    evidence: EvidenceKind
    method: Literal["ml", "pairwise"]
    plan: Plan
    log_likelihood: float | None = None
    """At the uncorrected lengths. None for the pairwise method."""
    standard_error: float | None = None
    """The Monte Carlo error of `log_likelihood`; 0 when it is exact."""
    num_loci: int
    root_support_parts: SupportParts | None = None
    input_kind: str
    locus_names: tuple[str, ...]
    """For frequencies, whatever is listed by locus is by block of SNPs."""
    seed: int
    bootstrap: int
    num_blocks: int
    """The independent units that were resampled: loci, or runs of loci that lie close together."""
    summary: dict[str, int]
    """Counts of what was read, filtered and simplified."""
    warnings: tuple[str, ...] = ()
    samples: tuple[Sample, ...] = ()
    """For genotypes: each sample, with what the checks found and did."""
    set_aside: tuple[str, ...] = ()
    """The samples, regions and classes of SNPs that a check left out."""
    stability: tuple[StabilityTest, ...] = ()
    """For frequencies: the tests of each edge and of the root, and those that a clade failed."""
    length_through_root: float | None = None
    """The sum of the two branches at the root, which the data may tell even when they cannot tell each."""
    fixed_topology: bool = False
    clock: bool = False
    length_bounds: tuple[float | None, float | None] = (None, None)
    outliers: tuple[str, ...] = ()
    """These loci count in every log-likelihood, but in no fit, rank or test."""
    length_correction: float | None = None
    """The total of the reported lengths over that of the uncorrected ones; None if not corrected."""
    locus_log_likelihoods: tuple[float, ...] = ()
    best_trees: tuple[RankedTree, ...] = ()
    """The tree itself, then the runners-up."""
    candidates: tuple[Candidate, ...] = ()
    misfit: Misfit | None = None
    distances: Floats | None = None
    """Of the pairwise method: between populations, in coalescent units."""
    gene_trees: tuple[Tree, ...] = ()
    """Those that were built from alignments, in the order of `locus_names` and before any pruning."""

    @property
    def newick(self) -> str:
        return format_newick(self.tree)

    def to_dict(self) -> dict[str, Any]:
        """The fields of `--json`, as values that `json.dumps` takes."""
        values = {each.name: getattr(self, each.name) for each in fields(self)} | {"tree": self.newick}
        del values["population_graph"], values["gene_trees"]
        return plain(values)

    @property
    def tip_nouns(self) -> tuple[str, str]:
        """For one tip and for several. They are species if so named, or if most have one leaf a locus."""
        tips = self.branches[: len(self.populations)]
        are_single = self.evidence == "gene trees" and 2 * sum(each.length is None for each in tips) > len(
            tips
        )
        are_species = are_single or bool(self.gene_trees) or are_binomials(self.populations)
        return ("species", "species") if are_species else ("population", "populations")

    def __repr__(self) -> str:
        text = self.graph or self.newick
        return (
            f"<Inference of {len(self.populations):,} populations from {self.evidence}, with "
            f"{len(self.admixture)} admixture edges: {text if len(text) <= 600 else text[:600] + '...'}>"
        )
