"""`coalkit genetrees`."""

from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import input_files, locus_options, provenance
from coalkit.cli.output import Output, output_options


@click.command("genetrees", cls=Grouped, first="populations")
@input_files
@locus_options
@options.threads
@output_options
def command(output: Output, **given: Any) -> None:
    """Build each locus's gene tree, and print it as Newick.

    INPUT is anything that `coalkit infer` reads. Leaves are named by their population, and each tree
    is marked [&R] if its root is known, or [&U] if not.
    """
    from coalkit.analyses.genetrees import build_gene_trees
    from coalkit.formats.trees.newick import format_newick
    from coalkit.report.folder import Files
    from coalkit.report.loci import gene_tree_table

    built = build_gene_trees(given["inputs"], options=given["options"], threads=given["threads"])
    lines = [("[&R] " if locus.tree.rooted else "[&U] ") + format_newick(locus.tree) for locus in built.loci]
    table = gene_tree_table(built)
    loci = [
        dict(zip(table.header, row, strict=True), tree=line)
        for row, line in zip(table.rows, lines, strict=True)
    ]
    result = {
        "num_loci": len(loci),
        "populations": built.populations,
        "loci": loci,
        "summary": built.summary,
        "warnings": built.warnings,
    }
    output.show(result, "\n".join(lines))
    files: Files = {"gene_trees.tre": "\n".join(lines) + "\n", "loci.tsv": table}
    output.write(result, files, **provenance(given))
