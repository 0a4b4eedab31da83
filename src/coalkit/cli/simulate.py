"""`coalkit simulate`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.output import Output, output_options
from coalkit.errors import InputError

if TYPE_CHECKING:
    from coalkit.models.graph_edges import NamedGraph
    from coalkit.models.tree import Tree

_RATE = click.FloatRange(min=0)
_OF_CALLS = ("unphased", "missing")


@click.command("simulate", cls=Grouped, first="tree_path haplotypes num_loci theta")
@click.option(
    "--tree",
    "tree_path",
    type=options.INPUT_FILE,
    required=True,
    help="A rooted population tree or admixture graph, with lengths in coalescent units.",
)
@click.option(
    "--haplotypes",
    type=click.IntRange(min=1),
    required=True,
    metavar="N",
    help="Haplotypes in each population.",
)
@click.option("--num-loci", type=click.IntRange(min=1), required=True, metavar="N", help="Unlinked loci.")
@click.option("--theta", type=_RATE, metavar="X", help="4Nu per locus. Gives a VCF instead of gene trees.")
@click.option("--recombination", type=_RATE, default=0, metavar="X", help="4Nr per locus; needs --theta.")
@click.option("--migration", type=_RATE, default=0, metavar="X", help="4Nm, as in ms's -I.")
@click.option(
    "--growth", type=_RATE, default=0, metavar="X", help="The growth rate of all populations, as in ms's -G."
)
@click.option(
    "--locus-length",
    type=click.IntRange(min=1, max=2**31 - 1),
    metavar="BASES",
    help="Needs --theta.  [default: 10,000]",
)
@click.option("--unphased", is_flag=True, help="Write genotypes without phase; needs --theta.")
@click.option(
    "--missing",
    type=click.FloatRange(0, 1, max_open=True),
    default=0,
    metavar="SHARE",
    help="Lose this share of the calls at random; needs --theta.",
)
@options.seed
@output_options
def command(tree_path: Path, seed: int | None, output: Output, **given: Any) -> None:
    """Simulate gene trees or haplotypes from a population tree or admixture graph.

    Prints rooted gene trees as Newick or, with --theta, a VCF. With --theta and -o, the VCF goes
    to the folder instead, with its panel and a BED file of its loci.
    """
    from coalkit.analyses.simulate.haplotypes import DEFAULT_LOCUS_LENGTH
    from coalkit.analyses.simulate.model import population_names
    from coalkit.runtime.storage import choose_seed

    if given["theta"] is None and any(given[name] for name in ("recombination", "locus_length", *_OF_CALLS)):
        raise click.UsageError(
            "--recombination, --locus-length, --unphased and --missing apply to haplotypes; add --theta."
        )
    tree, chosen_seed = _read_model(tree_path), choose_seed(seed)
    settings = {name: given[name] for name in ("haplotypes", "num_loci", "migration", "growth")}
    if given["theta"] is None:
        text, files, result = _gene_trees(tree, settings, chosen_seed)
    else:
        settings |= {name: given[name] for name in ("theta", "recombination")}
        settings["locus_length"] = given["locus_length"] or DEFAULT_LOCUS_LENGTH
        calls = {name: given[name] for name in _OF_CALLS}
        text, files, result = _haplotypes(tree, settings, calls, chosen_seed, output.folder is not None)
        settings |= calls
    if seed is None:
        logging.getLogger(__name__).info(f"The seed is {chosen_seed}.")
    result = {
        "seed": chosen_seed,
        "num_loci": given["num_loci"],
        "populations": population_names(tree),
        **result,
    }
    output.write(result, files, settings, [tree_path])
    if output.folder is not None:
        logging.getLogger(__name__).info(f"Wrote {', '.join(files)} to {output.folder}.")
    if output.as_json or text:
        output.show(result, text)


def _read_model(path: Path) -> "Tree | NamedGraph":
    from coalkit.formats.graphs.reading import holds_plain_trees, measures_drift, read_graphs
    from coalkit.formats.trees.tree_files import read_tree

    if holds_plain_trees(path):
        return read_tree(path)
    graph, *others = read_graphs(path)
    if others:
        raise InputError(f"there are {len(others) + 1:,} graphs; give a file with just one", path)
    if measures_drift(path):
        logging.getLogger(__name__).warning(
            "The graph's lengths measure drift in allele frequencies, but are taken as coalescent units, "
            "which are several times as large. To convert them, fit the graph with `coalkit infer --tree`."
        )
    return graph


Simulated = tuple[str, dict[str, str | bytes], dict[str, Any]]
"""The text for stdout, the files for a folder, and the JSON."""


def _gene_trees(tree: "Tree | NamedGraph", settings: dict[str, Any], seed: int) -> Simulated:
    from coalkit.analyses.simulate.gene_trees import simulate_gene_trees
    from coalkit.formats.trees.newick import format_newick

    lines = [
        f"[&R] {format_newick(gene_tree)}" for gene_tree in simulate_gene_trees(tree, seed=seed, **settings)
    ]
    text = "\n".join(lines)
    return text, {"gene_trees.tre": text + "\n"}, {"gene_trees": lines}


def _haplotypes(
    tree: "Tree | NamedGraph", settings: dict[str, Any], calls: dict[str, Any], seed: int, to_folder: bool
) -> Simulated:
    from coalkit.analyses.simulate.files import format_locus_bed, format_panel, pair_haplotypes, vcf_pieces
    from coalkit.analyses.simulate.haplotypes import simulate_haplotypes
    from coalkit.analyses.simulate.model import population_names

    loci = simulate_haplotypes(tree, seed=seed, **settings)
    individuals = pair_haplotypes(population_names(tree), settings["haplotypes"])
    vcf = "\n".join(vcf_pieces(loci, individuals, seed, **calls))
    result = {
        "num_sites": sum(len(locus.alleles) for locus in loci),
        "samples": {individual.name: individual.population for individual in individuals},
    }
    if not to_folder:
        return vcf, {}, {**result, "vcf": vcf + "\n"}
    files = {
        "haplotypes.vcf": vcf + "\n",
        "samples.panel": format_panel(individuals),
        "loci.bed": format_locus_bed(loci),
    }
    return "", dict(files), result
