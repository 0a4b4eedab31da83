"""`coalkit design`: how many sites, and which genomes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped
from coalkit.cli.output import Output, output_options

if TYPE_CHECKING:
    from coalkit.report.design.text import DesignSummary

_METHOD = click.Choice(
    ["fitch_unambiguous", "fitch_ambiguous", "marginal_ml", "joint_ml"], case_sensitive=False
)


def _lengths(context: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    fields = options.comma_separated(context, option, text)
    try:
        return None if fields is None else [float(field) for field in fields]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not four numbers, such as 0.1,0.1,0.2,0.5") from None


def _taxa(name: str, description: str) -> Callable[[Any], Any]:
    """An option that lists taxa. Repeating it adds to the list."""

    def gather(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
        return options.comma_separated(context, option, ",".join(texts) if texts else None)

    return click.option(name, metavar="TAXON,TAXON", multiple=True, callback=gather, help=description)


_states = click.option(
    "--states",
    type=int,
    default=4,
    show_default=True,
    metavar="N",
    help="2 to 20: 4 for DNA, 20 for proteins.",
)
_ancestor = _taxa("--ancestor", "Reconstruct the common ancestor of these taxa.  [default: the root]")
_outgroups = click.option(
    "--outgroups",
    is_flag=True,
    help="Also use taxa that do not descend from the ancestor (marginal_ml only).",
)
_draws = click.option(
    "--draws",
    type=int,
    metavar="N",
    help="Sites to simulate for a sampled accuracy.  [default: by tree size]",
)


@click.group("design")
def command() -> None:
    """Plan a study: how many sites, and which genomes."""


@command.command(cls=Grouped, first="model leaves middle tree sites target")
@click.option(
    "--model",
    type=click.Choice(["gonnet", "jc", "binary"], case_sensitive=False),
    help="Lengths are in PAM for gonnet, and otherwise in substitutions per site.",
)
@click.option(
    "--matrix", type=options.INPUT_FILE, help="Your own reversible rate matrix, in place of --model."
)
@click.option(
    "--gamma", type=float, metavar="SHAPE", help="Let rates vary among sites, with this gamma shape."
)
@click.option("--rate-categories", type=int, metavar="N", help="Categories of gamma rates.  [default: 4]")
@click.option("--leaves", metavar="A,B,C,D", callback=_lengths, help="The four leaf branches' lengths.")
@click.option("--middle", type=float, metavar="X", help="The middle branch's length.")
@click.option(
    "--tree", type=options.INPUT_FILE, help="Rank this tree's inner branches, in place of one quartet."
)
@click.option(
    "--scale", type=float, metavar="X", help="Multiply the tree's lengths by this: 100 gives about PAM."
)
@click.option("--sites", type=int, metavar="N", help="Give the chances with this many sites.")
@click.option(
    "--target", type=float, metavar="P", help="Give the sites needed for this chance of the true tree."
)
@output_options
def quartet(output: Output, **given: Any) -> None:
    """The chance that parsimony finds the true tree AB|CD."""
    from coalkit.analyses.design.branches import design_branches
    from coalkit.analyses.design.quartet import design_quartet
    from coalkit.report.design.text import branches_summary, quartet_summary

    settings = _chosen(given)
    shape = settings.keys() & {"leaves", "middle", "tree", "scale"}
    if "rate_categories" in settings and "gamma" not in settings:
        raise click.UsageError("--rate-categories needs a --gamma shape")
    if shape == {"leaves", "middle"}:
        one = design_quartet(**settings)
        _finish(output, settings, one, quartet_summary(one))
    elif shape - {"scale"} == {"tree"}:
        ranking = design_branches(**settings)
        _finish(output, settings, ranking, branches_summary(ranking))
    else:
        raise click.UsageError("give either --leaves and --middle, or --tree and perhaps --scale")


@command.command(cls=Grouped, first="states keep ancestor")
@click.argument("tree", type=options.INPUT_FILE)
@_states
@_taxa("--keep", "Use only these taxa. The ancestor stays the same.")
@_ancestor
@_outgroups
@click.option("--method", "methods", type=_METHOD, multiple=True, help="May be repeated.  [default: all]")
@_draws
@options.seed
@options.threads
@output_options
def accuracy(output: Output, **given: Any) -> None:
    """How often an ancestor's state is recovered.

    TREE is rooted, with lengths in substitutions per site.
    """
    from coalkit.analyses.design.accuracy import design_accuracy
    from coalkit.report.design.text import accuracy_summary

    settings = _chosen(given)
    result = design_accuracy(**settings)
    _finish(output, settings, result, accuracy_summary(result))


@command.command(cls=Grouped, first="k states ancestor")
@click.argument("tree", type=options.INPUT_FILE)
@click.option(
    "-k", type=int, required=True, metavar="N", help="The number of genomes, with any in --include."
)
@_states
@click.option(
    "--method", type=_METHOD, default="fitch_ambiguous", show_default=True, help="What to maximise."
)
@click.option(
    "--search",
    type=click.Choice(["best", "forward", "backward"], case_sensitive=False),
    default="best",
    show_default=True,
    help="forward and backward are greedy; best is never worse than either.",
)
@_ancestor
@_outgroups
@_taxa("--include", "Always pick these, such as genomes already sequenced.")
@_taxa("--exclude", "Never pick these.")
@_draws
@options.seed
@options.threads
@output_options
def select(output: Output, **given: Any) -> None:
    """The k genomes that reconstruct an ancestor best.

    TREE is rooted, with lengths in substitutions per site.
    """
    from coalkit.analyses.design.select import design_select
    from coalkit.report.design.text import selection_summary

    settings = _chosen(given)
    result = design_select(**settings)
    _finish(output, settings, result, selection_summary(result))


def _chosen(given: dict[str, Any]) -> dict[str, Any]:
    return {option: value for option, value in given.items() if value not in (None, ())}


def _finish(output: Output, settings: dict[str, Any], result: Any, summary: "DesignSummary") -> None:
    output.show(result.to_dict(), summary.as_text())
    if output.folder is not None:
        from coalkit.report.design.files import design_files

        output.write(
            result.to_dict(), design_files(result, summary), settings, map(settings.get, ("tree", "matrix"))
        )
