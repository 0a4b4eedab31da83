"""`coalkit scan`."""

import re
from decimal import Decimal
from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import dating_options, input_files, provenance
from coalkit.cli.output import Output, output_options

_LENGTH = re.compile(r"(\d{1,3}(?:[,_]\d{3})+|\d+(?:\.\d+)?(?:e\+?\d\d?)?) ?([km]?)(?:bp?)?")
_UNITS = {"": 1, "k": 10**3, "m": 10**6}


def _bases(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    found = _LENGTH.fullmatch(text.strip().lower())
    length = found and Decimal(found[1].replace(",", "")) * _UNITS[found[2]]
    if length is None or length != int(length):
        raise click.BadParameter("give a whole number of bases, such as 50000 or 50kb")
    return int(length)


@click.command("scan", cls=Grouped, first="populations window test output")
@input_files
@click.option(
    "--window",
    metavar="BASES",
    callback=_bases,
    help="The length of a window, as 50000 or 50kb.  [default: a round length with some hundreds of SNPs]",
)
@click.option("--window-snps", type=int, metavar="N", help="Make windows of so many SNPs instead.")
@click.option(
    "--test", metavar="P1,P2,P3,OUTGROUP", help="Add fd and fdM, and look for introgressed regions."
)
@click.option(
    "--error-rate", default=0.05, show_default=True, help="The chance of any false region in the genome."
)
@dating_options
@options.skip_checks
@options.idle_seed
@options.threads
@output_options
def command(output: Output, **given: Any) -> None:
    """Scan the genome in windows, for regions that stand out.

    Prints a table of the windows' diversity, dxy and Fst, and says on standard error which regions stand
    out. With -o, regions.bed lists them and report.html draws the chromosomes.
    """
    from coalkit.analyses.scan.scan import scan
    from coalkit.report.scan import describe_regions, scan_files, windows_table

    result = scan(**given)
    describe_regions(result)
    if output.folder is not None:
        output.write(vars(result), scan_files(result), **provenance(given))
    output.show(vars(result), "" if output.as_json else str(windows_table(result)).rstrip("\n"))
