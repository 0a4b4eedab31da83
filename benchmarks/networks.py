"""Admixture graphs from 500 gene trees, beside PhyloNet and GTmix2; false edges on estimated gene trees;
and the default among many species.

python -m benchmarks.networks --phylonet CLASSPATH --gtmix PATH --fasttree PATH
"""

import json
import logging
import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import click

import coalkit
from coalkit.formats.graphs.reading import read_graphs_on
from coalkit.models.graph_rooting import major_clades, root_near
from harness import peers
from harness.estimated_trees import alignments_on, estimate_gene_trees, simulate_study, species_of
from harness.genotypes import random_history, with_pulses
from harness.simulated import loaded_gene_trees, print_row, wrong_tip_sets

LOCI = 500
NO_FLOW = "estimated gene trees of 10 species, no gene flow"
MANY = {
    f"{species} species, {what}": (species, height, hybrids)
    for species, height in ((60, 8), (200, 10))
    for hybrids, what in enumerate(("no hybrid", "a hybrid of 30%"))
}
"""The targets are to find nine hybrids in ten, in 60 and 300 s; and with none, to take at most 1.3 times as
long as `--admixture 0`."""


class Cell(NamedTuple):
    species: int
    """With the outgroup."""
    lineages: int
    edges: int
    height: float
    peers: tuple[str, ...] = ()
    sites: int = 0
    """From which FastTree estimates each gene tree; 0 for true gene trees."""


CELLS = {
    "6 species, 1 edge": Cell(6, 1, 1, 3, ("InferNetwork_ML",)),
    "10 species, 2 edges": Cell(10, 1, 2, 3, ("InferNetwork_ML", "InferNetwork_MPL")),
    "10 species, 2 edges, estimated": Cell(10, 1, 2, 3, ("InferNetwork_MPL",), 500),
    "8 populations x 4, 2 edges": Cell(8, 4, 2, 0.5, ("GTmix2",)),
    "20 species, 3 edges": Cell(20, 1, 3, 5),
    "50 species, 5 edges": Cell(50, 1, 5, 8),
}


def run_peer(peer, genes, names, cell, seed, options):
    """Its graph and CPU time; None if it is neither given nor kept."""
    kept = options.keep / ("-".join(map(str, (peer, *cell[:4], cell.sites, seed))) + ".json")
    if not kept.exists() and re.search(options.peers, peer):
        if peer == "GTmix2" and options.gtmix:
            kept.write_text(json.dumps(peers.gtmix(options.gtmix, genes, names, cell.edges, options.cap)))
        elif peer != "GTmix2" and options.phylonet:
            genes = [peers.rooted_on(each, "O") for each in genes] if cell.sites else genes
            kept.write_text(
                json.dumps(peers.phylonet(options.phylonet, genes, peer, cell.edges, options.cap))
            )
    return json.loads(kept.read_text()) if kept.exists() else None


def measure(cell, seed, options):
    history = with_pulses(random_history(cell.species - 1, cell.height, seed), cell.edges, seed)
    truth, names, row = history.graph(), tuple(history.populations), {}
    genes = coalkit.simulate_gene_trees((truth, names), haplotypes=cell.lineages, num_loci=LOCI, seed=seed)
    if cell.sites:
        genes = peers.fasttree(options.fasttree, alignments_on(genes, cell.sites, 0.01, seed))
    loci = (
        loaded_gene_trees(genes, populations=species_of(genes))
        if cell.sites
        else loaded_gene_trees(genes, True)
    )

    def wrong(newick):
        return wrong_tip_sets(root_near(read_graphs_on(newick, names)[0], 1 << cell.species - 1), truth)

    def is_below(newick):
        """By more than the Monte Carlo errors and the width of a near tie."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "graph").write_text(newick)
            other = coalkit.infer(loci, tree=Path(folder, "graph"), seed=1, bootstrap=0)
        best = max(result.log_likelihood, *(each.log_likelihood for each in result.gene_flow.close_graphs))
        return best < other.log_likelihood - 2 * (result.standard_error + other.standard_error) - 0.5

    start = time.process_time()
    result = coalkit.infer(loci, admixture=cell.edges, outgroup="O", seed=1, threads=1)
    row["coalkit: CPU seconds"] = time.process_time() - start
    row["coalkit: sets of tips wrong"] = wrong(result.graph)
    row["searches that end below the true graph"] = is_below(coalkit.format_graph(truth, names))
    for peer in cell.peers:
        if (found := run_peer(peer, genes, names, cell, seed, options)) is not None:
            newick, row[f"{peer}: CPU seconds"] = found
            row[f"{peer}: runs that finish"] = newick is not None
            if newick:
                row[f"{peer}: sets of tips wrong"] = wrong(newick)
                row[f"coalkit on the same data as {peer}: sets of tips wrong"] = wrong(result.graph)
                row[f"searches that end below {peer}'s graph"] = is_below(newick)
    return row


def false_edges(seed, options):
    study = simulate_study(10, 1, (200, 800)[seed % 2], LOCI, 4, 0.01, seed)
    genes = estimate_gene_trees(options.fasttree, study)
    loci, row = loaded_gene_trees(genes, populations=species_of(genes)), {}
    for admixture in (0, "auto"):
        start = time.process_time()
        result = coalkit.infer(loci, admixture=admixture, seed=1, threads=1)
        row[f"--admixture {admixture}: CPU seconds"] = time.process_time() - start
    return row | {"data sets with an edge": bool(result.admixture)}


def among_many(species, height, hybrids, seed):
    """The default. The hybrid is any branch, and its minor parent any other that lives at the time."""
    history = with_pulses(random_history(species - 1, height, seed), hybrids, seed)
    history = replace(history, pulses=tuple(each._replace(share=0.3) for each in history.pulses))
    truth, names, row = history.graph(), tuple(history.populations), {}
    genes = coalkit.simulate_gene_trees((truth, names), haplotypes=1, num_loci=LOCI, seed=seed)
    loci = loaded_gene_trees(genes)
    for admixture in (1, "auto") if hybrids else (0, "auto"):
        start = time.process_time()
        result = coalkit.infer(loci, admixture=admixture, outgroup="O", seed=1, threads=1)
        row[f"--admixture {admixture}: CPU seconds"] = time.process_time() - start

    def bits(populations):
        return sum(1 << names.index(name) for name in populations)

    admixed, true = (
        {bits(each.populations) for each in result.admixture},
        {*major_clades(truth), *truth.clades()},
    )
    sure = {bits(each.populations) for each in result.branches if (each.support or 0) >= 0.95}
    if hybrids:
        row["data sets with an edge"] = bool(admixed)
        row["with just the hybrid admixed"] = admixed == {truth.pulses()[0].populations}
    false = {bits(each.populations) for each in result.admixture if each.support >= 0.95}
    false -= {each.populations for each in truth.pulses()}
    return row | {
        "edges": len(admixed),
        "sure false edges": len(false),
        "sure false clades": len(sure - true),
    }


def one_row(name, seed, options):
    if name in MANY:
        return among_many(*MANY[name], seed)
    return measure(CELLS[name], seed, options) if name in CELLS else false_edges(seed, options)


@click.command(help=__doc__)
@click.option("--phylonet", help="Java's class path for it, such as its jar file.")
@click.option("--gtmix", type=click.Path(exists=True, resolve_path=True))
@click.option("--fasttree", type=click.Path(exists=True, resolve_path=True))
@click.option("--cap", default=900, show_default=True, help="CPU seconds for one run of a peer.")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="A folder from which to reuse the peers' results."
)
@click.option("--replicates", default=10, show_default=True)
@click.option("--first-seed", default=1000, show_default=True)
@click.option("--cells", default="", help="Run only the cells whose names match this regular expression.")
@click.option("--peers", default="", help="Run only the peers whose names match this regular expression.")
def main(**options):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        options = SimpleNamespace(**options | {"keep": options["keep"] or Path(scratch)})
        options.keep.mkdir(parents=True, exist_ok=True)
        # The first run compiles the kernels.
        measure(Cell(6, 1, 1, 3), 0, options)
        print_row("data", "measure", "mean", "cases")
        seeds = range(options.first_seed, options.first_seed + options.replicates)
        names = [name for name in [*CELLS, NO_FLOW, *MANY] if options.fasttree or "estimated" not in name]
        for name in filter(re.compile(options.cells).search, names):
            rows = [one_row(name, seed, options) for seed in seeds]
            for what in dict.fromkeys(what for row in rows for what in row):
                values = [row[what] for row in rows if what in row]
                print_row(name, what, f"{sum(values) / len(values):.2f}", len(values))


if __name__ == "__main__":
    main()
