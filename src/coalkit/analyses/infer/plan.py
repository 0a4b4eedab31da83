"""Chooses the evidence, the model and the search. Nothing later changes route.

Each choice is a table. Its first row that applies decides, and gives the reason.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from coalkit.analyses.infer.assessment.misfit import MOST_PAIRED_POPULATIONS
from coalkit.analyses.infer.facts import (
    AUTOMATIC_POPULATIONS,
    GenotypeFacts,
    automatic_edges,
    identifiable_edges,
)
from coalkit.analyses.infer.result import EvidenceKind, Plan
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.graphs.annealing import FOLDS
from coalkit.analyses.infer.search.graphs.growth import EdgeLimit
from coalkit.analyses.infer.settings import Settings
from coalkit.data.genotypes.reading import KeepPhase
from coalkit.data.haplotypes.reading import NOTABLE_UNPHASED_SHARE
from coalkit.data.loci import LoadedLoci
from coalkit.data.options import InputOptions
from coalkit.data.trees.species import TOO_DIVERGENT, are_divergent, are_of_species
from coalkit.errors import InputError, LimitError
from coalkit.evidence.gene_trees.prepare.dataset import MOST_HAPLOTYPES
from coalkit.formats.input_kind import InputKind

MOST_MISSING = 0.02
"""A perfect phylogeny drops each site or haplotype that has a gap, so even this share loses many."""
FEWEST_SNPS_IN_A_LOCUS = 4
"""With fewer, a gene tree is nearly a star, and linkage adds nothing to the frequencies."""

Choice = TypeVar("Choice")
Facts = TypeVar("Facts")


class Route(NamedTuple, Generic[Choice, Facts]):
    choice: Choice
    when: Callable[[Facts], Any]
    reason: str
    """What `when` found takes the place of any braces."""


def _first(routes: Sequence[Route[Choice, Facts]], facts: Facts) -> tuple[Choice, str]:
    return next((each.choice, each.reason.format(found)) for each in routes if (found := each.when(facts)))


def _flow_shows(facts: GenotypeFacts) -> bool:
    return facts.flow_in_frequencies is not None and facts.flow_in_frequencies.has_graph


def _are_loci_of_species(facts: GenotypeFacts) -> bool:
    """An unrooted gene tree needs four species, and says nothing of ancestral alleles."""
    genotypes = facts.genotypes
    return (
        genotypes.kind is InputKind.ALIGNMENT
        and len(genotypes.populations) > 3
        and not genotypes.options.for_haplotypes(genotypes.kind)
        and genotypes.contigs_are_loci
        and facts.snps_per_locus >= FEWEST_SNPS_IN_A_LOCUS
        and are_of_species(genotypes)
    )


def _unphased(facts: GenotypeFacts) -> str | None:
    is_unphased = facts.unphased_shares > NOTABLE_UNPHASED_SHARE
    return ("the" if is_unphased.all() else "some of the") if is_unphased.any() else None


EVIDENCE_ROUTES: Sequence[Route[EvidenceKind, GenotypeFacts]] = (
    Route("frequencies", lambda f: f.run.settings.evidence == "frequencies", "--evidence asks for them"),
    Route("haplotypes", lambda f: f.run.settings.evidence == "haplotypes", "--evidence asks for them"),
    Route("gene trees", lambda f: f.run.settings.evidence == "gene-trees", "--evidence asks for them"),
    Route("gene trees", lambda f: are_divergent(f.genotypes), TOO_DIVERGENT),
    Route("gene trees", _are_loci_of_species, "the alignments are of species"),
    Route("frequencies", lambda f: f.run.settings.for_graphs(), "{[0]} needs them"),
    Route("haplotypes", lambda f: f.for_haplotypes, "{[0]} needs them"),
    Route("frequencies", _unphased, "{} genotypes are unphased"),
    Route("frequencies", lambda f: f.holds_no_phase and f.genotypes.kind.value, "{} hold no phase"),
    Route(
        "frequencies",
        lambda f: not f.genotypes.contigs_are_loci,
        "the contigs are long, and haplotypes would use only some windows of them",
    ),
    Route("frequencies", lambda f: f.has_flawed_calls, "the calls of some samples are flawed"),
    Route(
        "frequencies",
        lambda f: f.snps_per_locus < FEWEST_SNPS_IN_A_LOCUS,
        "the loci have too few SNPs each for gene trees",
    ),
    Route(
        "frequencies",
        lambda f: f.num_haplotypes > MOST_HAPLOTYPES,
        "there are more haplotypes than one gene tree can hold",
    ),
    Route("frequencies", lambda f: f.missing_share > MOST_MISSING, "many calls are missing"),
    Route("frequencies", lambda f: f.ascertainment, "the SNPs were chosen: {}"),
    Route("frequencies", lambda f: f.objection_to_haplotypes, "{}"),
    Route("frequencies", _flow_shows, "they show gene flow, and haplotypes fit only trees"),
    Route("haplotypes", lambda f: True, "the loci are short and phased, and the samples few"),
)


class Design(NamedTuple):
    """What the model depends on."""

    settings: Settings
    evidence: EvidenceKind
    num_populations: int
    num_blocks: int

    @property
    def is_divisible(self) -> bool:
        """Whether gene flow can be sought in regions of the tree, and so among any number of populations."""
        return self.evidence == "gene trees" and not self.settings.models.num_edges


Edges = Literal["no more", "as asked", "as supported"]

MODEL_ROUTES: Sequence[Route[Edges, Design]] = (
    Route(
        "as asked",
        lambda d: d.settings.edges not in ("auto", 0) and d.settings.edges,
        "--admixture {} asks for one",
    ),
    Route("no more", lambda d: d.settings.edges == 0 and d.settings.models.num_edges, "--tree gives one"),
    Route(
        "no more",
        lambda d: d.settings.edges == 0 and ("--tree" if d.settings.admixture is None else "--admixture 0"),
        "{} asks for one",
    ),
    Route("no more", lambda d: d.settings.for_trees_only(), "{[0]} needs one"),
    Route("no more", lambda d: d.evidence == "haplotypes", "haplotypes fit only trees"),
    Route(
        "no more",
        lambda d: d.num_populations < AUTOMATIC_POPULATIONS.start,
        "fewer than four populations cannot show gene flow",
    ),
    Route(
        "no more",
        lambda d: d.num_populations not in AUTOMATIC_POPULATIONS and not d.is_divisible,
        f"the default looks for gene flow among at most {AUTOMATIC_POPULATIONS[-1]} populations",
    ),
    Route(
        "no more",
        lambda d: d.num_blocks < FOLDS,
        f"the default needs {FOLDS} blocks or more to test an edge",
    ),
    Route(
        "as supported",
        lambda d: d.settings.models.num_edges,
        "there may be more gene flow than the given graph has",
    ),
    Route("as supported", lambda d: True, "there may be gene flow"),
)

SEARCH_ROUTES: Sequence[Route[Literal["full", "from starts", "none", "pairwise"], Settings]] = (
    Route("pairwise", lambda s: s.method == "pairwise", "--method asks for it"),
    Route("from starts", lambda s: s.start is not None, "--start gives them"),
    Route(
        "from starts", lambda s: s.tree is not None and s.edges, "--admixture adds edges to what --tree gives"
    ),
    Route("none", lambda s: s.tree is not None, "--tree gives the model"),
    Route("full", lambda s: True, "no model is given"),
)


def check_wishes(kind: InputKind, settings: Settings, options: InputOptions) -> KeepPhase:
    """Refuse, before anything is read, the options that no plan can obey together. Return what to read."""
    for_graphs, for_trees = settings.for_graphs(), settings.for_trees_only()
    if for_graphs and for_trees:
        raise InputError(f"{for_trees[0]} is for trees, and {for_graphs[0]} for graphs; drop one of them")
    if kind.holds_trees:
        if settings.evidence not in ("auto", "gene-trees"):
            raise InputError(f"--evidence {settings.evidence} does not apply to {kind.value}; leave it out")
        return KeepPhase.NEVER
    if settings.evidence == "gene-trees":
        if kind is not InputKind.ALIGNMENT:
            raise InputError(f"--evidence gene-trees needs alignments, not {kind.value}; leave it out")
        if idle := options.for_haplotypes(kind):
            raise InputError(f"{idle[0]} is for haplotypes, not for --evidence gene-trees; drop one of them")
        return KeepPhase.NEVER
    asked = [f"--evidence {settings.evidence}"]
    for_haplotypes = (
        asked * (settings.evidence == "haplotypes") + settings.for_gene_trees() + options.for_haplotypes(kind)
    )
    if for_haplotypes and not kind.may_hold_haplotypes:
        raise InputError(
            f"{for_haplotypes[0]} needs phased haplotypes, which are not read from {kind.value}; leave it out"
        )
    # Alignments may give gene trees, which can obey both.
    may_give_trees = kind is InputKind.ALIGNMENT and settings.evidence == "auto"
    for_frequencies = asked * (settings.evidence == "frequencies") + for_graphs
    if for_haplotypes and for_frequencies and not may_give_trees:
        raise InputError(
            f"{for_haplotypes[0]} is for haplotypes, and {for_frequencies[0]} for allele frequencies; drop "
            "one of them"
        )
    if for_haplotypes:
        return KeepPhase.ALWAYS
    return KeepPhase.NEVER if for_frequencies else KeepPhase.OF_SHORT_LOCI


def make_plan(data: GenotypeFacts | LoadedLoci, run: Run) -> Plan:
    settings, size = run.settings, len(run.populations)
    evidence: EvidenceKind
    if isinstance(data, LoadedLoci):
        evidence = "gene trees"
        why = "the input holds them" if data.built is None else "the sequences are proteins"
        num_blocks = data.num_independent
    else:
        evidence, why = _first(EVIDENCE_ROUTES, data)
        if evidence == "haplotypes" and not data.genotypes.has_phase:
            raise InputError(
                f"haplotypes are needed, because {why}, but these genotypes were saved without phase"
            )
        if evidence == "haplotypes" and (objection := data.objection_to_haplotypes):
            raise InputError(f"haplotypes would mislead, because {objection}; use --evidence frequencies")
        num_blocks = (
            data.frequencies.num_blocks if evidence == "frequencies" else len(data.genotypes.contig_ends)
        )
    design = Design(settings, evidence, size, num_blocks)
    edges, why_edges = _first(MODEL_ROUTES, design)
    limit = _edge_limit(edges, design)
    model: Literal["tree", "graph"] = "graph" if limit.most else "tree"
    return Plan(evidence, why, model, *limit, why_edges, *_first(SEARCH_ROUTES, settings))


def _edge_limit(edges: Edges, design: Design) -> EdgeLimit:
    settings, size = design.settings, design.num_populations
    if edges == "as supported":
        return automatic_edges(size)
    given = settings.models.num_edges
    if edges != "as asked":
        return EdgeLimit(given, is_fixed=True)
    wanted, most = int(settings.edges), identifiable_edges(size)
    if size > MOST_PAIRED_POPULATIONS and not design.is_divisible:
        raise LimitError(
            f"there are {size} populations, and the limit for admixture graphs is {MOST_PAIRED_POPULATIONS}; "
            "choose some with --only"
        )
    if wanted > most:
        raise InputError(f"{size} populations can identify at most {most} admixture edges, not {wanted}")
    if wanted < given:
        raise InputError(
            f"the graph to start from has {given} admixture edges, more than --admixture {wanted}"
        )
    return EdgeLimit(wanted, is_fixed=True)
