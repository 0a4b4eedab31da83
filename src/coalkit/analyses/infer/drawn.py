"""The part of an inference that its figures show. A stored result has all of it."""

import functools
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from coalkit.models.branch import WEAK_SUPPORT, Admixture, Branch
from coalkit.models.clade_names import MOST_SPELT_OUT, CladeNames
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.tree import Tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from coalkit.drawing.tips import TipStyle

RootBasis = Literal["estimated", "outgroup", "given", "unidentified"]

MOST_MAJOR_CLADES, MOST_WEAK_CLADES = 6, 3
"""To name in the summary, which should be read at a glance."""
_BINOMIAL = re.compile(r"[A-Z](?:[a-z]+|\.)[_ ][a-z]{3,}(?:[_ ][a-z]+)?")


def are_binomials(names: tuple[str, ...]) -> bool:
    """Whether most read like Homo_sapiens."""
    return 2 * sum(bool(_BINOMIAL.fullmatch(name)) for name in names) > len(names)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class DrawnInference:
    tree: Tree
    """Rooted, with lengths in coalescent units (NaN where unknown) and support as inner labels. With
    admixture it is the major tree, which keeps the larger parent of each admixed node."""
    graph: str | None = None
    """In extended Newick; None if there is no admixture."""
    admixture: tuple[Admixture, ...] = ()
    population_graph: PopulationGraph | None = None
    """`graph` as arrays, with the tips in the order of `populations`."""
    root: RootBasis
    """What placed the root. If "unidentified", other places are just as likely."""
    root_support: float | None
    branches: tuple[Branch, ...]
    """One for each node of `tree` but the root, in the same order."""
    populations: tuple[str, ...]
    lengths_are_relative: bool = False
    """Whether the choice of SNPs leaves the lengths only roughly in proportion to coalescent units."""

    def figure(self) -> "Figure":
        """The graph, or the tree if there is no admixture, to scale, as a Matplotlib figure."""
        return self.tree_figure() if self.population_graph is None else self._graph_figure(self._style())

    def tree_figure(self) -> "Figure":
        """The tree or major tree, with support and intervals."""
        return self._tree_figure(self._style(), pies=False)

    def figures(self, style: "TipStyle | None" = None, pies: bool = False) -> dict[str, "Figure"]:
        """Both of those, by the stems of their files."""
        style = style or self._style()
        figures = {"tree": self._tree_figure(style, pies)}
        return figures if self.population_graph is None else figures | {"graph": self._graph_figure(style)}

    def _style(self) -> "TipStyle":
        # Matplotlib is slow to import.
        from coalkit.drawing.tips import TipStyle

        return TipStyle(italic=are_binomials(self.populations))

    def _tree_figure(self, style: "TipStyle", pies: bool) -> "Figure":
        from coalkit.drawing.population_tree import tree_figure

        return tree_figure(
            *self.shown(),
            self.root_support,
            self.root == "unidentified",
            unit="Substitutions per site" if self.shows_substitutions else self._unit,
            style=style,
            numerals={} if style.bare else self.clade_names.numerals,
            pies=pies,
        )

    def _graph_figure(self, style: "TipStyle") -> "Figure":
        from coalkit.drawing.population_graph import draw_graph

        assert self.population_graph is not None
        return draw_graph(
            self.population_graph,
            self.populations,
            [replace(each, minor_source=self.beside(each, each.minor_source)) for each in self.admixture],
            self.branches,
            unit=self._unit,
            root_is_arbitrary=self.root == "unidentified",
            style=style,
            clade_names=CladeNames(self.tree, ()) if style.bare else self.clade_names,
        )

    @property
    def _unit(self) -> str:
        return "Relative drift" if self.lengths_are_relative else "Coalescent units"

    @property
    def shows_substitutions(self) -> bool:
        """Whether the tree is drawn in substitutions, since some tip has no length in coalescent units."""
        tips = (each for each in self.branches if len(each.populations) == 1)
        return any(each.length is None and each.substitutions is not None for each in tips)

    def shown(self) -> tuple[Tree, tuple[Branch, ...]]:
        """The tree and its branches, with the lengths and intervals that are drawn."""
        if not self.shows_substitutions:
            return self.tree, self.branches
        # Only the sum of the two branches at the root is known, so their bars would span both.
        at_root = self._sides_of_root()
        branches = tuple(
            replace(
                each,
                length=each.substitutions,
                interval=(None, None) if each.populations in at_root else each.substitutions_interval,
            )
            for each in self.branches
        )
        length = np.array([*(each.length for each in branches), np.nan])
        return replace(self.tree, length=length), branches

    @functools.cached_property
    def clade_names(self) -> CladeNames:
        """With numerals for the clades that the summary speaks of."""
        mentioned = [each.populations for each in (*self.major_clades(), *self.weakest_clades())]
        mentioned.append(self.first_to_part())
        for edge in self.admixture:
            sources = edge.minor_source, edge.major_source
            mentioned += edge.populations, *(self.beside(edge, each) for each in sources)
        return CladeNames(self.tree, mentioned)

    def major_clades(self) -> list[Branch]:
        """The largest that are well supported and hold at most half of the tips, none within another."""
        found, taken = [], set[str]()
        for branch in sorted(self.branches, key=lambda each: (-len(each.populations), each.populations)):
            is_firm = branch.support is None or branch.support >= WEAK_SUPPORT
            is_sized = 1 < len(branch.populations) <= max(len(self.populations) / 2, 2)
            if is_firm and is_sized and taken.isdisjoint(branch.populations):
                found.append(branch)
                taken.update(branch.populations)
        return found[:MOST_MAJOR_CLADES]

    def weakest_clades(self) -> list[Branch]:
        weak = (each for each in self.branches if each.support is not None and each.support < WEAK_SUPPORT)
        return sorted(weak, key=lambda each: (each.support, each.populations))[:MOST_WEAK_CLADES]

    def first_to_part(self) -> tuple[str, ...]:
        """The smaller side of the root."""
        return min(self._sides_of_root(), key=len)

    def _sides_of_root(self) -> list[tuple[str, ...]]:
        return [self.branches[child].populations for child in self.tree.children()[-1]]

    def beside(self, edge: Admixture, source: tuple[str, ...]) -> tuple[str, ...]:
        """The tips by which to name one of an edge's sources.

        If they are many, the nearest clade that differs from them only by admixed tips stands for them. A
        lineage that leaves beside the root is named for the smaller side.
        """
        others = tuple(name for name in source if name not in edge.populations) or source
        rest = tuple(name for name in self.populations if name not in (*source, *edge.populations))
        if rest in self._sides_of_root() and len(rest) < len(others):
            return rest
        admixed = {name for each in self.admixture for name in each.populations}
        apart = {each.populations: {*each.populations} ^ {*others} for each in self.branches}
        alike = [clade for clade in apart if apart[clade] <= admixed and len(others) > MOST_SPELT_OUT]
        return min(alike, key=lambda clade: (len(apart[clade]), clade), default=others)

    def _repr_svg_(self) -> str:
        from coalkit.drawing.style import to_svg

        return to_svg(self.figure())
