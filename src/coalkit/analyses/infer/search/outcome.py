"""All that a search found, before it is assessed."""

from dataclasses import dataclass, field

from coalkit.analyses.infer.result import Misfit
from coalkit.analyses.infer.search.graphs.growth import Growth
from coalkit.analyses.infer.search.trees import BestTree
from coalkit.evidence.interface import Evidence, Fit


@dataclass(frozen=True, eq=False)
class Outcome:
    evidence: Evidence
    """That by which the answer was fitted."""
    tree: BestTree
    misfit: Misfit | None
    """Of that tree."""
    growth: Growth | None = None
    """None if gene flow was not looked for."""
    given_graphs: list[Fit] = field(default_factory=list)
    """The user's own, in the user's order."""
    is_at_limit: bool = False
    """Whether the default's search stopped at its limit on edges, and not for lack of support."""
    detectable_share: float | None = None
    """As in `GeneFlow`."""
    num_thinned: int = 0
    """The gene trees that lost leaves so that graphs could be fitted."""

    @property
    def has_graph(self) -> bool:
        return self.growth is not None and bool(self.growth.edges or self.given_graphs)
