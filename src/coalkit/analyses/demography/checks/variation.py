"""Whether an alignment's variation is that of whole haploid sequences."""

import numpy as np

from coalkit.arrays import Floats
from coalkit.errors import InputError
from coalkit.formats.text import FilePath
from coalkit.models.phylogram import Phylogram
from coalkit.phylogeny.sites import ANY_BASE, Sites


def check_haploid(loci: list[Sites], path: FilePath | None) -> None:
    """Refuse sequences whose variation lies mostly in two-base codes, as that of unphased diploids does."""
    as_diploids, variable = 0, sum(sites.num_variable() for sites in loci)
    for sites in loci:
        shown = np.bitwise_or.reduce(np.where(np.bitwise_count(sites.masks) <= 2, sites.masks, 0))
        as_diploids += int(sites.weights[np.bitwise_count(shown) > 1].sum())
    if as_diploids > 2 * variable:
        raise InputError(
            f"these look like unphased diploids: {as_diploids} sites vary if codes such as R and Y are "
            f"heterozygotes, but only {variable} if they are uncertain bases, so Theta would be "
            "far too low. Phase them into two sequences each or, if the codes do mean uncertainty, "
            "add --allow-ambiguity",
            path,
        )


def check_variable(loci: list[Sites], path: FilePath | None) -> None:
    """An invariant locus among others is information, and to drop it would bias the size upwards."""
    if not any(sites.num_variable() for sites in loci):
        raise InputError(
            "no site varies, so the result would only repeat the prior; use longer or more sequences", path
        )


def count_changes(sites: Sites, tree: Phylogram) -> Floats:
    """How many columns need no change on the tree, one, and two, by parsimony (Fitch 1971)."""
    sets, changes = dict(enumerate(sites.masks)), np.zeros(len(sites.weights), dtype=np.int64)
    for node in tree.upwards():
        first, second = (sets.pop(child) for child in tree.children[node])
        shared = first & second
        sets[node] = np.where(shared, shared, first | second)
        changes += shared == 0
    comparable = np.count_nonzero(sites.masks != ANY_BASE, axis=0) > 1
    return np.bincount(changes, sites.weights * comparable, minlength=3)[:3].astype(float)


def chance_of_so_few_constant(columns: Floats) -> float:
    """A p-value from the counts of `count_changes`. It is small for a table of SNPs.

    Very diverse sequences lack constant columns too, but then few columns have changed just once. Whatever
    the sites' rates, about once^2 / (2 twice) or more have not changed at all (Chao 1984).
    """
    from scipy.special import pdtr

    constant, once, twice = columns
    expected = once * once / (2 * (twice + 1))
    # Parsimony misses changes, which makes the bound too high. So the shortfall must be gross.
    return float(pdtr(constant, min(expected, once))) if constant < min(expected / 10, once / 5) else 1.0
