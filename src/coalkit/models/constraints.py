"""The limits that a user puts on a population tree."""

from dataclasses import dataclass

from coalkit.models.population_tree import PopulationTree

SHORTEST = 1e-6
"""A fit stops just short of zero, where logarithms would fail."""
SHORT = 0.05
"""A few hundred gene trees can hardly tell so short a branch from none, and few drawn histories use it."""
LONGEST = 50.0
"""No sample keeps two lineages apart for so many coalescent units."""


@dataclass(frozen=True, kw_only=True)
class Constraints:
    outgroup: int = 0
    """Its populations as bits; 0 for none."""
    clock: bool = False
    shortest: float = SHORTEST
    longest: float = LONGEST

    def allow(self, tree: PopulationTree) -> bool:
        if not self.outgroup:
            return True
        clades = tree.clades()
        return self.outgroup in (clades[tree.left[-1]], clades[tree.right[-1]])

    def movable_branches(self, tree: PopulationTree) -> list[int]:
        """Those with interchanges. An outgroup rules out the ones that would move the root."""
        return [each for each in tree.inner_branches() if not self.outgroup or tree.parent[each] != tree.root]
