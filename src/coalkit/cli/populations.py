"""`coalkit populations`."""

from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import genotype_options, input_files, provenance
from coalkit.cli.output import Output, output_options


@click.command("populations", cls=Grouped, first="populations output")
@input_files
@click.option(
    "--components", default=10, show_default=True, metavar="N", help="Principal components to give."
)
@genotype_options
@options.skip_checks
@options.idle_seed
@options.threads
@output_options
def command(output: Output, **given: Any) -> None:
    """Find the populations among the samples, and print a panel.

    A population is a set of samples that the data cannot tell from randomly mating. Hybrids are left
    unplaced, and a cline is named as one. Labels from --populations name the groups, and are compared with
    them. With -o, report.html draws the principal components, and samples.tsv has them.
    """
    from coalkit.analyses.populations.populations import find_populations
    from coalkit.report.populations import panel_table, populations_files

    result = find_populations(**given)
    if output.folder is not None:
        output.write(vars(result), populations_files(result), **provenance(given))
    output.show(vars(result), str(panel_table(result)).rstrip("\n"))
