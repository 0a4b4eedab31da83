"""`coalkit infer`."""

from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.input_options import input_files, input_options, provenance
from coalkit.cli.output import Output, output_options


@click.command("infer", cls=Grouped, first="populations outgroup admixture output")
@input_files
@click.option(
    "--evidence",
    type=click.Choice(["auto", "haplotypes", "frequencies", "gene-trees"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="What to take from genotypes. auto uses gene trees for alignments of species, haplotypes for "
    "short phased loci, and else frequencies.",
)
@options.admixture
@click.option(
    "--unadmixed", metavar="POP,POP", callback=options.comma_separated, help="These may not be admixed."
)
@options.skip_checks
@click.option(
    "--method",
    type=click.Choice(["ml", "pairwise"], case_sensitive=False),
    default="ml",
    show_default=True,
    help="Maximum likelihood, or neighbour joining on pairwise likelihoods for very large samples.",
)
@options.outgroup
@click.option(
    "--tree",
    type=options.INPUT_FILE,
    help="Fit this tree or admixture graph. Several in the file are compared.",
)
@click.option("--start", type=options.INPUT_FILE, help="Search from each tree or graph in this file.")
@click.option("--clock", is_flag=True, help="Keep all populations equally far from the root.")
@click.option("--min-length", type=float, metavar="X", help="The shortest branch allowed.  [default: 0]")
@click.option(
    "--max-length", type=float, metavar="X", help="The longest branch allowed.  [default: no limit]"
)
@click.option(
    "--best-trees", type=int, default=5, show_default=True, metavar="N", help="How many top trees to list."
)
@click.option(
    "--bootstrap",
    type=int,
    default=1000,
    show_default=True,
    metavar="N",
    help="Resamples behind support values; 0 skips support, intervals and the check of fit.",
)
@click.option(
    "--check-fit/--no-check-fit",
    default=None,
    help="Whether to look for populations that the tree explains badly.",
)
@click.option(
    "--correct-bias/--no-correct-bias",
    default=True,
    help="Whether to correct lengths from haplotypes by simulation.  [default: correct]",
)
@click.option("--keep-outliers", is_flag=True, help="Fit every locus, even the outliers.")
@click.option(
    "--max-haplotypes",
    type=int,
    metavar="N",
    help="Build each gene tree from at most N haplotypes of a population.  [default: about 100 in all]",
)
@click.option(
    "--max-polytomy",
    type=int,
    metavar="N",
    help="Dissolve the smallest clades of a polytomy that joins more than N.  [default: 5 to 10, by cost]",
)
@click.option(
    "--population-size",
    type=float,
    metavar="N",
    help="With -o, also write a demes model with this diploid size. `coalkit date` estimates the sizes and "
    "ages instead.",
)
@input_options
@options.seed
@options.threads
@options.scheduler
@output_options
def command(population_size: float | None, output: Output, **given: Any) -> None:
    """Find the population tree, and any gene flow, from genotypes or gene trees.

    INPUT is VCF or BCF, PLINK or EIGENSTRAT files, Beagle likelihoods, a sync file, TreeMix counts,
    alignments, ms output, tree sequences, or gene trees in Newick or NEXUS; - is standard input, and
    a folder stands for its files. The tree is printed as Newick, with lengths in coalescent units and
    support as node labels. With -o, a killed search resumes when it is run again.
    """
    from coalkit.analyses.infer.infer import infer
    from coalkit.runtime.checkpoint import Checkpoint

    if population_size is not None:
        from coalkit.formats.graphs.demes_model import check_population_size

        check_population_size(population_size)
        if output.folder is None:
            raise click.UsageError("--population-size is for the demes model, which needs -o DIR.")
    result = infer(checkpoint=output.folder, **given)
    output.show(result.to_dict(), result.newick)
    if output.folder is not None:
        from coalkit.report.inference.files import write_inference

        recorded = provenance(given, given["tree"], given["start"])
        write_inference(
            result, output.folder, population_size=population_size, force=output.force, **recorded
        )
        Checkpoint(output.folder, {}).clear()
