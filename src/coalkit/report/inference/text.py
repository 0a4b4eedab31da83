"""Words for the parts of a population tree, and for how two trees differ."""

from collections.abc import Sequence

from coalkit.formats.trees.newick import parse_newick
from coalkit.models.branch import Branch, SupportParts, support_of
from coalkit.models.tree import Tree

MOST_LISTED = 6
MOST_CHANGES_LISTED = 4

Clade = frozenset[str]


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


def clade_names(tree: Tree) -> list[str]:
    """By node. A long list would not identify its clade, so that is named for two tips whose ancestor it
    is."""
    below: list[list[str]] = []
    names = []
    for label, children in zip(tree.label, tree.children(), strict=True):
        below.append([tip for child in children for tip in below[child]] or [label])
        tips = below[-1]
        is_short = len(tips) <= MOST_LISTED
        names.append(
            ", ".join(tips)
            if is_short
            else f"the {len(tips):,} below the ancestor of {tips[0]} and {tips[-1]}"
        )
    return names


def count_of(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def describe_change(newick: str, best: str) -> str:
    """What the tree `newick` has in place of the clades of `best`."""
    joins, best_joins = _joins(newick), _joins(best)
    everyone = max(joins, key=len)
    names = _names(best) | _names(newick)

    def splits(clades: dict[Clade, list[Clade]]) -> set[frozenset[Clade]]:
        return {frozenset((part, everyone - part)) for parts in clades.values() for part in parts}

    if joins.keys() == best_joins.keys():
        return "The same topology."
    if splits(joins) == splits(best_joins):
        return f"Only the root differs: it parts {names[min(joins[everyone], key=len)]} from the rest."
    gained = [
        " with ".join(map(names.__getitem__, parts))
        for clade, parts in joins.items()
        if clade not in best_joins
    ]
    lost = [
        " with ".join(map(names.__getitem__, parts))
        for clade, parts in best_joins.items()
        if clade not in joins
    ]
    if len(gained) > MOST_CHANGES_LISTED:
        return f"Differs in {len(gained)} clades. The first joins {gained[0]}."
    return f"Joins {'; '.join(gained)}. The best tree joins {'; '.join(lost)}."


def _clades(tree: Tree) -> list[Clade]:
    clades: list[Clade] = []
    for label, below in zip(tree.label, tree.children(), strict=True):
        clades.append(frozenset().union(*(clades[child] for child in below)) if below else frozenset([label]))
    return clades


def _joins(newick: str) -> dict[Clade, list[Clade]]:
    """Each clade of two or more, with the clades that it joins."""
    clades = _clades(tree := parse_newick(newick))
    return {
        clades[node]: [clades[child] for child in below]
        for node, below in enumerate(tree.children())
        if below
    }


def _names(newick: str) -> dict[Clade, str]:
    tree = parse_newick(newick)
    return {
        clade: name
        if len(clade) == 1
        else f"({', '.join(sorted(clade)) if len(clade) <= MOST_LISTED else name})"
        for clade, name in zip(_clades(tree), clade_names(tree), strict=True)
    }
