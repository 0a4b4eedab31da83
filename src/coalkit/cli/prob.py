"""`coalkit prob`."""

from pathlib import Path
from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import collapse_below
from coalkit.cli.output import Output, output_options


@click.command("prob", cls=Grouped, first="tree populations")
@click.argument("gene_trees", nargs=-1, required=True, type=options.INPUT_FILE, metavar="GENE_TREES...")
@click.option(
    "--tree",
    required=True,
    type=options.INPUT_FILE,
    help="The rooted population tree or graph, in coalescent units.",
)
@options.populations
@options.rooted
@collapse_below
@click.option(
    "--engine",
    type=click.Choice(["auto", "exact", "configurations", "compact", "sampled"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="exact is the cheaper of configurations and compact; auto is exact where that is cheap.",
)
@click.option(
    "--max-error",
    type=click.FloatRange(min=0, min_open=True),
    default=0.02,
    show_default=True,
    help="The largest standard error of a sampled log probability.",
)
@options.seed
@options.threads
@output_options
def command(
    gene_trees: tuple[Path, ...], tree: Path, populations: Path | None, output: Output, **settings: Any
) -> None:
    """Give each gene tree's probability under a population tree or admixture graph.

    GENE_TREES are Newick or NEXUS files. A tree is scored as rooted unless it is marked [&U] or
    --unrooted is given. Logarithms are natural.
    """
    from coalkit.analyses.probability import gene_tree_probabilities
    from coalkit.formats.tables.table import format_table
    from coalkit.report.loci import probability_table

    found = gene_tree_probabilities(gene_trees, tree=tree, populations=populations, **settings)
    table = probability_table(found)
    total = ("total", f"{found.log_likelihood:.10g}", f"{found.standard_error:.2g}", "")
    # For many small trees, a table takes a third as long as their probabilities do.
    output.show(
        vars(found), "" if output.as_json else format_table(table.header, [*table.rows, total]).rstrip()
    )
    if output.folder is not None:
        inputs = [*gene_trees, tree, populations]
        output.write(vars(found), {"loci.tsv": table}, options.of_result(settings), inputs)
