"""Admixture graphs from 500 gene trees, beside PhyloNet; and false edges on estimated gene trees.

python -m benchmarks.networks --phylonet CLASSPATH --fasttree PATH
"""

import logging
import re
import tempfile
import time
from pathlib import Path

import click

import coalkit
from coalkit.formats.graphs import read_graphs_on
from coalkit.models.graph_rooting import root_near
from harness import peers
from harness.estimated_trees import estimate_gene_trees, simulate_study, species_of
from harness.genotypes import random_history, with_pulses
from harness.simulated import loaded_gene_trees, print_row, wrong_tip_sets

LOCI = 500
# By name: species with the outgroup, lineages, edges, height, and PhyloNet's method.
CELLS = {
    "6 species, 1 edge": (6, 1, 1, 3, "InferNetwork_ML"),
    "10 species, 2 edges": (10, 1, 2, 3, "InferNetwork_MPL"),
    "8 populations x 4, 2 edges": (8, 4, 2, 0.5, None),
    "20 species, 3 edges": (20, 1, 3, 5, None),
    "50 species, 5 edges": (50, 1, 5, 8, None),
}


def measure(cell, seed, phylonet, cap):
    species, lineages, edges, height, method = CELLS[cell]
    history = with_pulses(random_history(species - 1, height, seed), edges, seed)
    truth, names, row = history.graph(), tuple(history.populations), {}
    genes = coalkit.simulate_gene_trees((truth, names), haplotypes=lineages, num_loci=LOCI, seed=seed)
    loci = loaded_gene_trees(genes, rooted=True)

    def wrong(newick):
        return wrong_tip_sets(root_near(read_graphs_on(newick, names)[0], 1 << species - 1), truth)

    def refitted(newick):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "graph").write_text(newick)
            return coalkit.infer(loci, tree=Path(folder, "graph"), seed=1, bootstrap=0)

    def is_below(other):
        """By more than the Monte Carlo errors and the width of a near tie."""
        best = max(each.log_likelihood for each in result.gene_flow.close_graphs)
        return (
            max(best, result.log_likelihood)
            < other.log_likelihood - 2 * (result.standard_error + other.standard_error) - 0.5
        )

    start = time.process_time()
    result = coalkit.infer(loci, admixture=edges, outgroup="O", seed=1, threads=1)
    row["coalkit: CPU seconds"], row["coalkit: sets of tips wrong"] = (
        time.process_time() - start,
        wrong(result.graph),
    )
    row["searches that end below the true graph"] = is_below(refitted(coalkit.format_graph(truth, names)))
    if phylonet and method:
        newick, row[f"{method}: CPU seconds"] = peers.phylonet(phylonet, genes, method, edges, cap)
        if newick:
            row[f"{method}: sets of tips wrong"] = wrong(newick)
            row[f"searches that end below {method}'s graph"] = is_below(refitted(newick))
    return row


def false_edges(fasttree, seed):
    study = simulate_study(10, 1, (200, 800)[seed % 2], LOCI, 4, 0.01, seed)
    genes = estimate_gene_trees(fasttree, study)
    loci, seconds = loaded_gene_trees(genes, populations=species_of(genes)), []
    for admixture in (0, "auto"):
        start = time.process_time()
        result = coalkit.infer(loci, admixture=admixture, seed=1, threads=1)
        seconds.append(time.process_time() - start)
    return {
        "data sets with an edge": bool(result.admixture),
        "time over that of --admixture 0": seconds[1] / seconds[0],
    }


@click.command(help=__doc__)
@click.option("--phylonet", help="Java's class path for it, such as its jar file.")
@click.option("--fasttree", type=click.Path(exists=True, resolve_path=True))
@click.option("--cap", default=600, show_default=True, help="CPU seconds for one run of PhyloNet.")
@click.option("--replicates", default=10, show_default=True)
@click.option("--first-seed", default=1000, show_default=True)
@click.option("--cells", default="", help="Run only the cells whose names match this regular expression.")
def main(phylonet, fasttree, cap, replicates, first_seed, cells):
    logging.disable(logging.WARNING)
    # The first run compiles the kernels.
    measure(next(iter(CELLS)), 0, None, cap)
    print_row("data", "measure", "mean", "cases")
    seeds, estimated = (
        range(first_seed, first_seed + replicates),
        "estimated gene trees of 10 species, no gene flow",
    )
    for cell in filter(re.compile(cells).search, [*CELLS, *[estimated] * bool(fasttree)]):
        rows = [
            measure(cell, seed, phylonet, cap) if cell in CELLS else false_edges(fasttree, seed)
            for seed in seeds
        ]
        for name in dict.fromkeys(name for row in rows for name in row):
            values = [row[name] for row in rows if name in row]
            print_row(cell, name, f"{sum(values) / len(values):.2f}", len(values))


if __name__ == "__main__":
    main()
