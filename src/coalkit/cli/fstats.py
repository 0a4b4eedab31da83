"""`coalkit fstats`."""

from pathlib import Path
from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import genotype_options, input_files, provenance
from coalkit.cli.output import Output, output_options


@click.command("fstats", cls=Grouped, first="populations outgroup listed output")
@input_files
@genotype_options
@click.option("--outgroup", metavar="POP", help="End every quartet with it, and give each trio an f4-ratio.")
@click.option(
    "--tree", type=options.INPUT_FILE, help="The tree for f-branch.  [default: by neighbour joining of f2]"
)
@click.option(
    "--test",
    "listed",
    multiple=True,
    metavar="POP,POP...",
    help="Compute just this: 2 populations for f2 and Fst, 3 for f3, 4 for f4 and D, or 5 for an "
    "f4-ratio. May be repeated.",
)
@click.option("--tests", "tests_path", type=options.INPUT_FILE, help="A table with one such test to a row.")
@click.option(
    "--statistics",
    metavar="NAME,NAME",
    callback=options.comma_separated,
    help="Some of f2, fst, f3, f3-scaled, f4, d and f4-ratio.  [default: all]",
)
@options.skip_checks
@options.threads
@output_options
def command(listed: tuple[str, ...], tests_path: Path | None, output: Output, **given: Any) -> None:
    """Compute f2, Fst, f3, f4, D and f4-ratios from genotypes.

    Prints one table, with block-jackknife errors. f3 lists its target first, and f4(A,B;C,D) is the mean
    of (a - b)(c - d). With -o, each kind of statistic also gets a table of its own, report.html draws
    them, and samples.tsv says what the checks found in each sample.
    """
    from coalkit.analyses.fstats.estimate import fstats
    from coalkit.formats.names import as_names
    from coalkit.report.f_statistics import fstats_files, fstats_table

    if listed and tests_path is not None:
        raise click.UsageError("Give the tests with either --test or --tests.")
    # A semicolon is taken too, since that is how f4(A,B;C,D) is written.
    given["tests"] = [as_names(test.replace(";", ",")) for test in listed] or tests_path
    result = fstats(**given)
    if output.folder is not None:
        output.write(vars(result), fstats_files(result), **provenance(given, tests_path, given["tree"]))
    table = "" if output.as_json else fstats_table(result, with_scaled=given["statistics"] is not None)
    output.show(vars(result), table.rstrip("\n"))
