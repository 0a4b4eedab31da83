"""`coalkit loci`."""

import logging
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import provenance, vcf_options
from coalkit.cli.output import Output, output_options

if TYPE_CHECKING:
    from coalkit.analyses.loci import LocusSurvey


@click.command("loci", cls=Grouped, first="populations")
@click.argument("inputs", nargs=-1, required=True, type=options.INPUT_FILE, metavar="VCF...")
@vcf_options
@options.threads
@output_options
def command(output: Output, **given: Any) -> None:
    """Choose the loci of a VCF, and print them as BED.

    These are the loci that `coalkit infer` uses with the same options. A table on stderr shows how
    many loci other thresholds would leave.
    """
    from coalkit.analyses.loci import choose_loci
    from coalkit.formats.tables.bed import Interval, format_bed
    from coalkit.report.folder import Files
    from coalkit.report.loci import thresholds_table

    survey = choose_loci(given["inputs"], options=given["options"], threads=given["threads"])
    logging.getLogger(__name__).info(_describe(survey))
    bed = format_bed(Interval(locus.contig, locus.start, locus.end, locus.name) for locus in survey.loci)
    result = {"num_loci": len(survey.loci), **asdict(survey)}
    output.show(result, bed.rstrip("\n"))
    files: Files = {"loci.bed": bed, "thresholds.tsv": thresholds_table(survey)}
    output.write(result, files, **provenance(given))


def _describe(survey: "LocusSurvey") -> str:
    rates = dict.fromkeys(each.max_rate for each in survey.thresholds)
    rows: dict[int, str] = {}
    for each in survey.thresholds:
        rows[each.spacing] = rows.get(each.spacing, f"{each.spacing:>14,}") + f"{each.num_loci:>9,}"
    return "\n".join(
        [
            *(f"{count:>14,}  {reason}" for reason, count in survey.summary.items()),
            "",
            "Loci left by each --spacing" + (" and --max-rate (cM/Mb):" if len(rates) > 1 else ":"),
            f"{'spacing':>14}"
            + "".join(f"{'any rate' if rate is None else f'{rate:g}':>9}" for rate in rates),
            *rows.values(),
        ]
    )
