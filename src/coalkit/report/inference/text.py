"""Words for the parts of a population tree, and for how two trees differ."""

from collections.abc import Sequence

from coalkit.formats.newick import parse_newick
from coalkit.models.branch import Branch

MOST_LISTED = 6
MOST_CHANGES_LISTED = 4

Clade = frozenset[str]


def format_interval(branch: Branch) -> str:
    low, high = branch.interval
    if low is None:
        return ""
    return f"{low:.3g} or more" if high is None else f"{low:.3g} to {high:.3g}"


def list_names(names: Sequence[str], most: int = MOST_LISTED) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 2])} and {len(names) - most + 2:,} more"


def count_of(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def describe_change(newick: str, best: str) -> str:
    """What the tree `newick` has in place of the clades of `best`."""
    joins, best_joins = _joins(newick), _joins(best)
    everyone = max(joins, key=len)

    def splits(clades: dict[Clade, list[Clade]]) -> set[frozenset[Clade]]:
        return {frozenset((part, everyone - part)) for parts in clades.values() for part in parts}

    if joins.keys() == best_joins.keys():
        return "The same topology."
    if splits(joins) == splits(best_joins):
        return f"Only the root differs: it parts {_name(min(joins[everyone], key=len))} from the rest."
    gained = [" with ".join(map(_name, parts)) for clade, parts in joins.items() if clade not in best_joins]
    lost = [" with ".join(map(_name, parts)) for clade, parts in best_joins.items() if clade not in joins]
    if len(gained) > MOST_CHANGES_LISTED:
        return f"Differs in {len(gained)} clades. The first joins {gained[0]}."
    return f"Joins {'; '.join(gained)}. The best tree joins {'; '.join(lost)}."


def _joins(newick: str) -> dict[Clade, list[Clade]]:
    """Each clade of two or more, with the clades that it joins."""
    tree = parse_newick(newick)
    clades: list[Clade] = []
    joins = {}
    for label, below in zip(tree.label, tree.children(), strict=True):
        parts = [clades[child] for child in below]
        clades.append(frozenset().union(*parts) if parts else frozenset([label]))
        if parts:
            joins[clades[-1]] = parts
    return joins


def _name(clade: Clade) -> str:
    listed = list_names(sorted(clade), 5)
    return listed if len(clade) == 1 else f"({listed})"
