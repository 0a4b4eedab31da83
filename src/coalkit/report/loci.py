"""The tables of `prob`, `loci` and `genetrees`."""

from typing import TYPE_CHECKING

from coalkit.formats.tables.table import Table

# Each command is spared the imports of the other two.
if TYPE_CHECKING:
    from coalkit.analyses.genetrees import BuiltGeneTrees
    from coalkit.analyses.loci import LocusSurvey
    from coalkit.analyses.probability import GeneTreeProbabilities


def probability_table(found: "GeneTreeProbabilities") -> Table:
    rows = (
        (
            number,
            locus.log_probability,
            locus.standard_error and float(f"{locus.standard_error:.2g}"),
            locus.engine,
        )
        for number, locus in enumerate(found.loci, start=1)
    )
    return Table(("tree", "log_probability", "standard_error", "engine"), rows)


def thresholds_table(survey: "LocusSurvey") -> Table:
    rows = ((each.spacing, each.max_rate, each.num_loci) for each in survey.thresholds)
    return Table(("spacing", "max_rate", "num_loci"), rows)


def gene_tree_table(built: "BuiltGeneTrees") -> Table:
    counts = ("informative_sites", "conflicting_sites", "incomplete_sites")
    rows = (
        (
            each.name,
            *(each.position or (None,) * 3),
            each.tree.rooted,
            *(getattr(each, name) for name in counts),
        )
        for each in built.loci
    )
    return Table(("name", "contig", "start", "end", "rooted", *counts), rows)
