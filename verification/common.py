"""What the checks of `infer` share."""

import logging
import sys

import click

import coalkit
from harness.simulated import loaded_gene_trees, loaded_haplotypes

full_option = click.option("--full", is_flag=True, help="More replicates, for figures that can be quoted.")


def simulate(truth, seed, lineages, loci, theta=None, polarised=False, **rates):
    """Unrooted gene trees; or with `theta`, haplotypes."""
    logging.disable(logging.WARNING)
    sizes = {"haplotypes": lineages, "num_loci": loci, "seed": seed, **rates}
    if theta is None:
        return loaded_gene_trees(coalkit.simulate_gene_trees(truth, **sizes))
    haplotypes = coalkit.simulate_haplotypes(
        truth, theta=theta, locus_length=None, polarised=polarised, **sizes
    )
    return loaded_haplotypes(haplotypes, truth)


def verdict(failures):
    print("\n" + ("FAILED: " + "; ".join(failures) if failures else "PASSED"))
    sys.exit(bool(failures))
