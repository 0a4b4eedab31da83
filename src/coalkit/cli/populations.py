"""`coalkit populations`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import genotype_options, input_files, side_files
from coalkit.cli.output import Output, output_options

if TYPE_CHECKING:
    from coalkit.data.options import InputOptions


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
def command(inputs: tuple[Path, ...], input_options: "InputOptions", output: Output, **given: Any) -> None:
    """Find the populations among the samples, and print a panel.

    A population is a set of samples that the data cannot tell from randomly mating. Hybrids are left
    unplaced, and a cline is named as one. Labels from --populations name the groups, and are compared with
    them. With -o, report.html draws the principal components, and samples.tsv has them.
    """
    from coalkit.analyses.populations.populations import find_populations
    from coalkit.report.populations import panel_table, populations_files

    result = find_populations(inputs, options=input_options, **given)
    if output.folder is not None:
        recorded = asdict(input_options) | options.of_result(given)
        output.write(vars(result), populations_files(result), recorded, [*inputs, *side_files(input_options)])
    output.show(vars(result), str(panel_table(result)).rstrip("\n"))
