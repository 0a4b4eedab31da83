"""The options that say how input files become loci."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from coalkit.cli import options as shared

Command = Callable[..., Any]

input_files = click.argument(
    "inputs",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
    metavar="INPUT...",
)

collapse_below = click.option(
    "--collapse-below", type=float, metavar="SUPPORT", help="Collapse gene tree branches with less support."
)

_FOR_GENOTYPES = {
    "populations": shared.populations,
    "each_sample": click.option(
        "--each-sample", is_flag=True, help="Take each sample as a population, however many there are."
    ),
    "only": click.option(
        "--only", metavar="POP,POP", callback=shared.comma_separated, help="Use only these populations."
    ),
    "individuals": click.option(
        "--individuals",
        type=click.IntRange(min=1),
        metavar="N",
        help="Use the first N samples of each population.",
    ),
    "all_contigs": click.option(
        "--all-contigs", is_flag=True, help="Use sex chromosomes and organelles too."
    ),
    "regions": click.option(
        "--regions", type=shared.INPUT_FILE, metavar="BED", help="Use only the SNPs within these regions."
    ),
    "mask": click.option(
        "--mask", type=shared.INPUT_FILE, metavar="BED", help="Leave out the SNPs within these regions."
    ),
    "callable": click.option(
        "--callable",
        type=shared.INPUT_FILE,
        metavar="BED",
        help="The sites, variable or not, at which a SNP could have been called. Other SNPs are left out.",
    ),
    "pool_sizes": click.option(
        "--pool-sizes",
        type=shared.INPUT_FILE,
        help="A table of each pool's name and its number of gene copies.",
    ),
    "partitions": click.option(
        "--partitions",
        type=shared.INPUT_FILE,
        help="The loci of a concatenated alignment, as for RAxML or IQ-TREE.",
    ),
    "save_genotypes": click.option(
        "--save-genotypes",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE",
        help="Pack all genotypes into this file. As the INPUT of later runs it is read much faster.",
    ),
}

_FOR_LOCI = {
    "loci": click.option(
        "--loci", type=shared.INPUT_FILE, metavar="BED", help="The loci to use, instead of chosen windows."
    ),
    "genetic_map": click.option(
        "--genetic-map",
        type=shared.INPUT_FILE,
        help="Prefer loci that recombine little. HapMap, PLINK or SHAPEIT layout.",
    ),
    "locus_rule": click.option(
        "--locus-rule",
        type=click.Choice(["auto", "windows", "contigs", "paper"], case_sensitive=False),
        default="auto",
        help="Loci of a VCF: spaced windows, whole contigs, or the cold stretches of Wu (2015).  "
        "[default: contigs if all are short, else windows]",
    ),
    "locus_length": click.option(
        "--locus-length",
        type=click.IntRange(min=2),
        metavar="BASES",
        help="The length of windows.  [default: up to 10,000, so that few sites conflict]",
    ),
    "spacing": click.option(
        "--spacing",
        type=click.IntRange(min=0),
        metavar="BASES",
        help="The least distance between loci.  [default: up to 1,000,000, so that enough are left]",
    ),
    "max_rate": click.option(
        "--max-rate",
        type=click.FloatRange(min=0),
        metavar="CM/MB",
        help="The highest recombination rate of a locus.  [default: drop the warmest quarter of windows]",
    ),
    "max_loci": click.option(
        "--max-loci",
        type=click.IntRange(min=1),
        metavar="N",
        help="Use at most N loci, and space windows so as to reach N.  [default: 1,000 for windows]",
    ),
    "ancestral": click.option(
        "--ancestral",
        type=click.Choice(["auto", "unknown", "major"], case_sensitive=False),
        default="auto",
        show_default=True,
        help="Ancestral alleles: from the input (INFO/AA), none, or the commoner one, which biases lengths.",
    ),
    "ancestral_sample": click.option(
        "--ancestral-sample", metavar="NAME", help="Take ancestral alleles from this outgroup sample."
    ),
}

_FOR_GENE_TREES = {
    "rooted": shared.rooted,
    "collapse_below": collapse_below,
    "keep_zero_branches": click.option(
        "--keep-zero-branches",
        is_flag=True,
        help="Take gene trees as given: keep branches of no length, and allow for no errors.",
    ),
    "copies": click.option(
        "--copies",
        type=click.Choice(["auto", "alleles", "paralogues"], case_sensitive=False),
        default="auto",
        show_default=True,
        help="What a species' several leaves in a gene tree are. Paralogues are cut into single-copy trees.",
    ),
}
_OPTIONS = _FOR_GENOTYPES | _FOR_LOCI | _FOR_GENE_TREES


def _gathering(among: Iterable[str], *but: str) -> Callable[[Command], Command]:
    names = [name for name in among if name not in but]

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def gather(**arguments: Any) -> Any:
            from coalkit.data.options import InputOptions

            given = {name: arguments.pop(name) for name in names}
            return function(options=InputOptions(**given), **arguments)

        for name in reversed(names):
            gather = _OPTIONS[name](gather)
        return gather

    return decorate


input_options = _gathering(_OPTIONS, "callable")
"""Adds the input options to a command, which receives them as one argument, `options`."""
locus_options = _gathering(_OPTIONS, "callable", "save_genotypes", "pool_sizes")
genotype_options = _gathering(_FOR_GENOTYPES, "callable")
dating_options = _gathering(_FOR_GENOTYPES)
vcf_options = _gathering(_FOR_GENOTYPES | _FOR_LOCI, "callable", "partitions", "save_genotypes", "pool_sizes")


def provenance(given: dict[str, Any], *others: Path | None) -> dict[str, Any]:
    """The `options` and `inputs` that a result records. `others` are files that only this command reads."""
    settings = shared.of_result(given)
    inputs, options = settings.pop("inputs"), settings.pop("options")
    tables = [options.populations, options.genetic_map, options.partitions, options.pool_sizes]
    beds = [options.loci, options.regions, options.mask, options.callable]
    return {"options": asdict(options) | settings, "inputs": [*inputs, *tables, *beds, *others]}
