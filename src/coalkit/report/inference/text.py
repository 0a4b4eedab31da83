"""Words for the parts of a population tree, and for how two trees differ."""

from collections.abc import Sequence

from coalkit.formats.trees.newick import parse_newick
from coalkit.models.branch import Branch, SupportParts, support_of
from coalkit.models.clade_names import Clade, CladeNames
from coalkit.models.tree import Tree

MOST_LISTED = 6
MOST_CHANGES_LISTED = 4


def format_interval(branch: Branch) -> str:
    low, high = branch.interval
    if low is None:
        return ""
    return f"{low:.3g} or more" if high is None else f"{low:.3g} to {high:.3g}"


def limiting_part(parts: SupportParts | None) -> str:
    """What holds the support below 1, if anything does."""
    if parts is None or (support := support_of(parts)) == 1:
        return ""
    return next(name.replace("_", " ") for name, part in vars(parts).items() if part == support)


def list_names(names: Sequence[str], most: int = MOST_LISTED) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 2])} and {len(names) - most + 2:,} more"


def count_of(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def describe_change(newick: str, best: Tree, best_names: CladeNames) -> str:
    """What the tree `newick` has in place of the clades of `best`."""
    joins, best_joins = _joins(tree := parse_newick(newick)), _joins(best)
    everyone = max(joins, key=len)
    own_names = CladeNames(tree, ())

    def name(clade: Clade) -> str:
        words = (best_names if clade in best_joins else own_names).of(clade)
        return f"({words})" if " and " in words else words

    def splits(clades: dict[Clade, list[Clade]]) -> set[frozenset[Clade]]:
        return {frozenset((part, everyone - part)) for parts in clades.values() for part in parts}

    if joins.keys() == best_joins.keys():
        return "The same topology."
    if splits(joins) == splits(best_joins):
        return f"Only the root differs: it parts {name(min(joins[everyone], key=len))} from the rest."
    gained = [" with ".join(map(name, parts)) for clade, parts in joins.items() if clade not in best_joins]
    lost = [" with ".join(map(name, parts)) for clade, parts in best_joins.items() if clade not in joins]
    if len(gained) > MOST_CHANGES_LISTED:
        return f"Differs in {len(gained)} clades. The first joins {gained[0]}."
    return f"Joins {'; '.join(gained)}. The best tree joins {'; '.join(lost)}."


def _joins(tree: Tree) -> dict[Clade, list[Clade]]:
    """Each clade of two or more, with the clades that it joins."""
    clades = list(map(Clade, tree.tips_below()))
    return {
        clades[node]: [clades[child] for child in below]
        for node, below in enumerate(tree.children())
        if below
    }
