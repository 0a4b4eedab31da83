"""`coalkit prob`."""

from pathlib import Path

import click

from coalkit.cli import options
from coalkit.cli.input_options import collapse_below
from coalkit.cli.messages import print_result


@click.command("prob")
@click.argument("gene_trees", nargs=-1, required=True, type=options.INPUT_FILE, metavar="GENE_TREES...")
@click.option(
    "--tree", required=True, type=options.INPUT_FILE, help="The rooted population tree, in coalescent units."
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
@options.as_json
@options.output
@options.force
def command(
    gene_trees: tuple[Path, ...],
    tree: Path,
    populations: Path | None,
    rooted: bool | None,
    collapse_below: float | None,
    engine: str,
    max_error: float,
    seed: int | None,
    threads: int | None,
    as_json: bool,
    output: Path | None,
    force: bool,
) -> None:
    """Give each gene tree's probability under a population tree.

    GENE_TREES are Newick or NEXUS files. A tree is scored as rooted unless it is marked [&U] or
    --unrooted is given. Logarithms are natural.
    """
    from coalkit.formats.table import format_table
    from coalkit.inference.probability import gene_tree_probabilities
    from coalkit.report.folder import check_output, to_json, write_result

    check_output(output, force)
    found = gene_tree_probabilities(
        gene_trees,
        tree=tree,
        populations=populations,
        rooted=rooted,
        collapse_below=collapse_below,
        engine=engine,
        max_error=max_error,
        seed=seed,
        threads=threads,
    )
    rows = [
        (number, f"{locus.log_probability:.10g}", f"{locus.standard_error:.2g}", locus.engine)
        for number, locus in enumerate(found.loci, start=1)
    ]
    total = ("total", f"{found.log_likelihood:.10g}", f"{found.standard_error:.2g}", "")
    header = ("tree", "log_probability", "standard_error", "engine")
    print_result(to_json(found) if as_json else format_table(header, [*rows, total]).rstrip())
    if output is not None:
        write_result(
            output,
            command="prob",
            result=vars(found),
            options={
                "rooted": rooted,
                "collapse_below": collapse_below,
                "engine": engine,
                "max_error": max_error,
            },
            seed=found.seed,
            inputs=[*gene_trees, tree, populations],
            files={"loci.tsv": format_table(header, rows)},
            force=force,
        )
