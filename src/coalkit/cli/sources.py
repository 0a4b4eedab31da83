"""`coalkit sources`."""

from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import genotype_options, input_files, provenance
from coalkit.cli.output import Output, output_options


@click.command("sources", cls=Grouped, first="target sources references populations output")
@input_files
@click.option("--target", required=True, metavar="POP", help="The population to explain.")
@click.option("--sources", required=True, metavar="POP,POP", help="Those that it may descend from.")
@click.option("--references", metavar="POP,POP", help="Those to test against.  [default: all the others]")
@click.option(
    "--rotate/--no-rotate",
    default=None,
    help="Whether a model's unused sources join its references.  [default: unless --references fixes them]",
)
@genotype_options
@options.skip_checks
@options.idle_seed
@options.threads
@output_options
def command(output: Output, **given: Any) -> None:
    """Model a population as a mixture of sources, as qpAdm does.

    Fits every subset of the sources, and says which models survive. With -o, report.html draws the
    proportions, and the tables have every model and qpWave's tests of rank.
    """
    from coalkit.analyses.sources.sources import sources
    from coalkit.report.sources import sources_files, sources_text

    result = sources(**given)
    if output.folder is not None:
        output.write(vars(result), sources_files(result), **provenance(given))
    output.show(vars(result), sources_text(result))
