"""A paragraph that says how a history was dated, for a paper."""

from coalkit.analyses.date.result import Dating
from coalkit.version import VERSION

_OF_GENE_TREES = (
    "Branch lengths in substitutions were fitted to those of the gene trees under the multispecies "
    "coalescent, and ages were fitted to those lengths under a relaxed clock."
)
_OF_SPECTRA = (
    "Ages and piecewise constant sizes were fitted to the folded joint frequency spectra of all pairs of "
    "populations, by composite likelihood with a smoothing prior on the sizes."
)
_MIGRATION = "Continuous migration was tested between sisters and wherever a pair fitted badly."


def methods_paragraph(result: Dating, scale: list[str]) -> str:
    """`scale` has the sentences that say what the ages rest on."""
    shape = "graph" if result.admixture else "tree"
    origin = "that we gave" if result.model_source == "given" else "that it inferred from the same data"
    data = f"{result.num_snps:,} SNPs in {result.num_blocks:,} blocks"
    sentences = [
        f"We dated the history with coalkit {VERSION} (seed {result.seed}), on the {shape} {origin}.",
        f"The data were {f'{result.num_blocks:,} gene trees' if result.clock else data}.",
        _OF_GENE_TREES if result.clock else _OF_SPECTRA,
        *[_MIGRATION] * result.migration_was_tested,
        f"The 95% intervals allow for the variation among loci, and take the {shape} as known.",
    ]
    return " ".join([*sentences, *scale])
