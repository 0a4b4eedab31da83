"""`coalkit demography`: population size and growth from an alignment."""

from pathlib import Path
from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.output import Output, output_options


@click.command("demography", short_help="Estimate population size and growth from an alignment.")
@click.argument("alignment", type=options.INPUT_FILE)
@click.option(
    "--model",
    type=click.Choice(["constant", "exponential"], case_sensitive=False),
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
@click.option(
    "--mutation-rate", type=float, metavar="X", help="Per site. Adds the size, growth rate and age."
)
@click.option(
    "--time-unit",
    type=click.Choice(["generation", "year"], case_sensitive=False),
    default="generation",
    show_default=True,
    help="What the mutation rate is measured over.",
)
@click.option("--generation-time", type=float, metavar="YEARS", help="Turns a rate per year into a size.")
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
def command(alignment: Path, output: Output, **settings: Any) -> None:
    """Estimate Theta = N mu, and growth, from haploid DNA of one population (FASTA, PHYLIP or NEXUS).

    A PRIOR is uniform:LOW,HIGH, loguniform:LOW,HIGH, lognormal:MEAN_OF_LOG,SD_OF_LOG or exponential:MEAN.

    With -o, a run that is stopped resumes when the same command is given again.
    """
    from coalkit.demography.estimate import estimate_demography
    from coalkit.report.demography.files import result_files, summary_text
    from coalkit.runtime.storage import Checkpoint

    result = estimate_demography(alignment, checkpoint=output.folder, **settings)
    if output.folder is not None:
        output.write(result.to_dict(), result_files(result), settings, [alignment, settings["trees"]])
        if result.converged:
            Checkpoint(output.folder, {}).clear()
    output.show(result.to_dict(), summary_text(result))
