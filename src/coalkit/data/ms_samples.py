"""The samples of ms output, and its gene trees if it holds nothing else."""

from collections.abc import Sequence

import numpy as np

from coalkit.account import Account
from coalkit.data.options import InputOptions
from coalkit.data.samples import Ages, Samples, choose_samples
from coalkit.errors import InputError
from coalkit.formats.genotypes.ms import MsOutput, read_ms_trees
from coalkit.formats.text import FilePath
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import restrict


def ms_samples(
    outputs: Sequence[MsOutput], paths: Sequence[FilePath], options: InputOptions, account: Account
) -> Samples:
    """Haplotypes are named 1, 2, ..., and populations pop1, pop2, ...."""
    size, batches, _ = outputs[0]
    for path, output in zip(paths, outputs, strict=True):
        if output[:2] != (size, batches):
            raise InputError(f"its samples differ from those of {paths[0]}; give runs of one design", path)
    names = [str(number + 1) for number in range(size)]
    if batches is None:
        if options.populations is None:
            raise InputError(
                "the first line has no -I to say which haplotypes form a population; "
                "add --populations, with the haplotypes named 1, 2, 3 and so on",
                paths[0],
            )
        return choose_samples(names, options, account)
    batch_of = dict(zip(names, (batch for batch in batches for _ in range(batch.size)), strict=True))
    own = {name: batch.population for name, batch in batch_of.items()}
    ages = Ages({name: batch.age for name, batch in batch_of.items()})
    return choose_samples(names, options, account, own_populations=own, ages=ages)


def ms_gene_trees(
    paths: Sequence[FilePath], options: InputOptions, account: Account
) -> tuple[tuple[str, ...], list[GeneTree]]:
    """They are true genealogies, so their roots are trusted and no branch is collapsed."""
    outputs = [read_ms_trees(path) for path in paths]
    samples, trees = ms_samples(outputs, paths, options, account), []
    for tree in (tree for output in outputs for tree in output.replicates):
        # Leaves that are left out get a taxon too, since -1 marks an inner node.
        taxon = np.array([samples.population_of.get(label, 0) if label else -1 for label in tree.label])
        may_root = taxon < 0 if options.rooted is False else tree.parent < 0
        chosen = np.array([label in samples.population_of for label in tree.label])
        trees.append(restrict(GeneTree(tree.parent, taxon, may_root), chosen))
    return samples.populations, trees
