"""`coalkit date`."""

from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import dating_options, input_files, provenance
from coalkit.cli.output import Output, output_options


@click.command(
    "date",
    cls=Grouped,
    first="populations outgroup mutation_rate generation_time sequence_length calibrate output",
)
@input_files
@click.option(
    "--tree",
    type=options.INPUT_FILE,
    help="Date this tree, graph or demes model.  [default: what infer finds]",
)
@options.outgroup
@options.admixture
@click.option(
    "--migration",
    type=click.Choice(["auto", "none"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="Whether to look for continuous migration, and to allow for it in the intervals.",
)
@click.option("--mutation-rate", type=float, metavar="X", help="For each site and generation.")
@click.option("--generation-time", type=float, metavar="YEARS", help="Gives ages in years.")
@click.option("--sequence-length", type=float, metavar="SITES", help="The callable sites, variable or not.")
@click.option(
    "--calibrate",
    multiple=True,
    metavar="POP,POP=AGE",
    help="The age of these populations' split, or its range as LOW:HIGH. May be repeated.",
)
@click.option(
    "--dates", type=options.INPUT_FILE, help="A table of the ages of ancient samples or populations."
)
@options.skip_checks
@dating_options
@options.seed
@options.threads
@options.scheduler
@output_options
def command(output: Output, **given: Any) -> None:
    """Say when populations split and mixed, and how large they were.

    INPUT is genotypes or alignments, as for infer, or the joint spectra or SNP tables of dadi, moments,
    easySFS or fastsimcoal2. Years need --mutation-rate, --generation-time and the number of callable sites,
    or else --calibrate. With neither, ages are relative.

    Gene trees with lengths, and alignments with one sequence a species, are dated with a relaxed clock.

    The last line printed is the dated tree, as Newick. -o adds a report, figures, tables and a demes model.
    """
    from coalkit.analyses.date.date import date
    from coalkit.report.dating.text import summary_text
    from coalkit.runtime.checkpoint import Checkpoint

    result = date(checkpoint=output.folder, **given)
    output.show(result.to_dict(), summary_text(result))
    if output.folder is not None:
        from coalkit.report.dating.files import write_dating

        recorded = provenance(given, given["tree"], given["dates"])
        write_dating(result, output.folder, force=output.force, **recorded)
        Checkpoint(output.folder, {}).clear()
