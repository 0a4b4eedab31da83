"""`coalkit demography`: population size through time from alignments."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.output import Output, output_options


def _numbers(kind: click.ParamType) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    def convert(context: click.Context, option: click.Parameter, text: str | None) -> list[Any] | None:
        parts = options.comma_separated(context, option, text)
        return None if parts is None else [kind.convert(part, option, context) for part in parts]

    return convert


def _names(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    return [name for text in texts for name in options.comma_separated(context, option, text) or ()]


_SUBJECTS = {
    "The model": "method rate_categories grid_cells grid_cutoff grid_points",
    "Dates and scale": "date_pattern date_format no_dates clock_rate time_unit generation_time",
    "Loci": "partitions codon_positions linked inheritance locus_rates reference_locus",
    "Choosing the data": "exclude constant_sites allow_ambiguity skip_checks",
    "Priors": "theta_prior growth_prior kappa_prior shape_prior size_prior growth_rate_prior precision_prior "
    "clock_rate_prior",
    "Running": "chains ess time_limit trees seed threads scheduler",
}


@click.command(
    "demography",
    cls=Grouped,
    first="model dates mutation_rate output",
    own=_SUBJECTS,
    short_help="Estimate population size through time from alignments.",
)
@click.argument("alignments", metavar="ALIGNMENT...", nargs=-1, required=True, type=options.INPUT_FILE)
@click.option(
    "--model",
    type=click.Choice(["constant", "exponential", "skygrid"], case_sensitive=False),
    default="constant",
    show_default=True,
    help="How the size has changed.",
)
@click.option(
    "--method",
    type=click.Choice(["exact", "bootstrap"], case_sensitive=False),
    default="exact",
    show_default=True,
    help="Sample the topology too, or hold one bootstrap tree fixed in each chain, which is biased.",
)
@click.option(
    "--rate-categories",
    default=1,
    show_default=True,
    metavar="N",
    help="Gamma categories of rates among sites; 4 is usual for mitochondria and viruses.",
)
@click.option("--theta-prior", metavar="PRIOR", help="[default: loguniform:1e-8,100]")
@click.option(
    "--growth-prior", metavar="PRIOR", help="[default: uniform and even about 0, scaled to the diversity]"
)
@click.option("--kappa-prior", metavar="PRIOR", help="[default: lognormal:1,1.25]")
@click.option("--shape-prior", metavar="PRIOR", help="For the gamma rates.  [default: exponential:0.5]")
@click.option("--size-prior", metavar="PRIOR", help="With a clock, in place of --theta-prior.")
@click.option("--growth-rate-prior", metavar="PRIOR", help="With a clock, in place of --growth-prior.")
@click.option(
    "--precision-prior",
    metavar="PRIOR",
    help="For a skygrid's steps.  [default: lognormal, to suit the cells]",
)
@click.option("--clock-rate-prior", metavar="PRIOR", help="[default: loguniform, to suit the dates]")
@click.option("--dates", type=options.INPUT_FILE, help="A table of names and dates.")
@click.option("--date-pattern", metavar="REGEX", help="Finds the date in each name, as its one group.")
@click.option(
    "--date-format",
    type=click.Choice(["day-first", "month-first", "age", "time"], case_sensitive=False),
    help="Settles dates such as 01/02/2003, and whether numbers count backwards or forwards.",
)
@click.option("--no-dates", is_flag=True, help="Ignore dates at the ends of the names.")
@click.option(
    "--clock-rate",
    type=float,
    metavar="X",
    help="Substitutions per site and year.  [default: estimated from the dates]",
)
@click.option(
    "--mutation-rate", type=float, metavar="X", help="Per site. Adds the size, growth rate and age."
)
@click.option(
    "--time-unit",
    type=click.Choice(["generation", "year"], case_sensitive=False),
    help="What rates are measured over.  [default: year with dates or a clock rate, else generation]",
)
@click.option("--generation-time", type=float, metavar="YEARS", help="Turns a rate per year into a size.")
@click.option("--grid-cells", type=int, metavar="N", help="Cells of a skygrid.  [default: 32]")
@click.option(
    "--grid-cutoff",
    type=float,
    metavar="AGE",
    help="Make even cells back to this age.  [default: widening cells, back to the root]",
)
@click.option(
    "--grid-points",
    callback=_numbers(click.FLOAT),
    metavar="AGE,...",
    help="Every age at which the size changes.",
)
@click.option(
    "--partitions", type=options.INPUT_FILE, help="Divides an alignment into loci (RAxML or NEXUS)."
)
@click.option("--codon-positions", is_flag=True, help="Give each codon position its own rate and kappa.")
@click.option("--linked", is_flag=True, help="The loci have one genealogy, as a mitochondrion's genes do.")
@click.option(
    "--inheritance",
    callback=options.comma_separated,
    metavar="KIND,...",
    help="For each locus: autosomal, x, y, mt, or its share of an autosome's copies.",
)
@click.option(
    "--locus-rates",
    callback=options.comma_separated,
    metavar="X,...",
    help="Relative rates, or equal.  [default: estimated]",
)
@click.option(
    "--reference-locus",
    metavar="NAME",
    help="The locus that Theta and the rate refer to.  [default: the loci's mean]",
)
@click.option("--exclude", multiple=True, callback=_names, metavar="NAME,...", help="Sequences to leave out.")
@click.option(
    "--constant-sites",
    callback=_numbers(click.INT),
    metavar="N|A,C,G,T",
    help="The number of constant sites that an alignment of SNPs leaves out.",
)
@click.option(
    "--skip-checks",
    multiple=True,
    callback=_names,
    metavar="CHECK,...",
    help="Any of snps, recombination, outgroup, dates, clock, linkage and signal; or all.",
)
@click.option("--trees", type=options.INPUT_FILE, help="Use these trees in place of bootstrap trees.")
@click.option(
    "--allow-ambiguity",
    is_flag=True,
    help="Read R, Y and the like as uncertain bases, however many there are.",
)
@click.option("--chains", type=int, metavar="N", help="[default: 4; for bootstrap, 100 or one for each tree]")
@click.option("--ess", default=1000, show_default=True, metavar="N", help="Effective sample size to reach.")
@click.option(
    "--time-limit", default=1800.0, show_default=True, metavar="SECONDS", help="Stop then, converged or not."
)
@options.seed
@options.threads
@options.scheduler
@output_options
def command(alignments: tuple[Path, ...], output: Output, **settings: Any) -> None:
    """Estimate a population's size through time from haploid DNA (FASTA, PHYLIP or NEXUS).

    Each ALIGNMENT is a locus, or holds several. With the samples' dates, sizes and ages are in years;
    otherwise they are scaled by the mutation rate, as Theta = N mu is.

    A PRIOR is uniform:LOW,HIGH, loguniform:LOW,HIGH, lognormal:MEAN_OF_LOG,SD_OF_LOG, exponential:MEAN
    or gamma:SHAPE,SCALE.

    With -o, a run that is stopped resumes when the same command is given again, with or without --seed.
    """
    from coalkit.analyses.demography.estimate import estimate_demography
    from coalkit.report.demography.files import result_files, summary_text
    from coalkit.runtime.checkpoint import Checkpoint

    result = estimate_demography(alignments, checkpoint=output.folder, **settings)
    if output.folder is not None:
        inputs = [*alignments, settings["trees"], settings["dates"], settings["partitions"]]
        output.write(result.to_dict(), result_files(result), settings, inputs)
        if result.converged:
            Checkpoint(output.folder, {}).clear()
    output.show(result.to_dict(), summary_text(result))
