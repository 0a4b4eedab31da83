"""The quantities that a model reports, by name, from the columns of its trace."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from coalkit.analyses.demography.model.specification import LENGTH, LOG_LIKELIHOOD, ROOT, DemographicModel
from coalkit.arrays import Floats

# These give another parameter again, in other terms.
RESTATED = ("root_date", "gene_copies")


class Quantities(NamedTuple):
    """Draws by name, each shaped (chains, draws)."""

    parameters: dict[str, Floats]
    cells: dict[str, Floats]
    """The log sizes of a skygrid."""
    others: dict[str, Floats]
    fixed: frozenset[str]
    """The parameters that are held, or that only restate another."""


def name_quantities(model: DemographicModel, trace: Floats) -> Quantities:
    """`trace` is shaped (chains, draws, columns). With several loci, each one's own end in its name."""
    values, clock = model.values(trace), model.clock
    size, growth, rate = values.sizes[..., 0], values.growth[..., 0], values.clock_rate[..., 0]
    roots = model.locus_column(trace, ROOT)
    root = roots.max(axis=-1)
    growing, several = model.history == "exponential", len(model.loci) > 1
    loci = [f".{locus.name}" if several else "" for locus in model.loci]
    subsets, divided = _subset_suffixes(model, loci)

    def each(name: str, columns: Floats, suffixes: Iterable[object]) -> dict[str, Floats]:
        return {f"{name}{suffix}": columns[..., place] for place, suffix in enumerate(suffixes)}

    found = {"theta": size * rate} | ({"growth": growth / rate} if growing else {})
    cells = {}
    if model.history == "skygrid":
        found["precision"] = values.precision[..., 0]
        cells = each("log_size", np.log(values.sizes), range(1, len(model.knots) + 1))
    own = each("kappa", values.kappas, subsets)
    own |= each("shape", values.shapes, loci) if model.categories > 1 else {}
    own |= {f"relative_rate{subsets[place]}": values.subset_rates[..., place] for place in divided}
    found |= ({} if several else own) | {"root_height": root * rate}
    fixed = set(RESTATED) | (set() if clock.fixed_rate is None else {"clock_rate"})
    if clock.timed:
        found |= {"clock_rate": rate, "size": size} | ({"growth_rate": growth} if growing else {})
        found["root_age"] = root
        if clock.dates:
            found["root_date"] = clock.dates.date_at(root)
        if clock.generation_time:
            found["gene_copies"] = size / clock.generation_time
    if several:
        found |= each("root_age" if clock.timed else "root_height", roots, loci)
    if model.locus_rates is None:
        found |= each("locus_rate", values.locus_rates, loci)
        if model.reference is not None:
            reference = "locus_rate" + loci[model.reference]
            found[reference] = found[reference].round(9)
            fixed.add(reference)
    others = {
        "tree_length": (model.locus_column(trace, LENGTH) * values.locus_rates).sum(axis=-1) * rate,
        "log_likelihood": model.locus_column(trace, LOG_LIKELIHOOD).sum(axis=-1),
    }
    return Quantities(found | own, cells, others, frozenset(fixed))


def _subset_suffixes(model: DemographicModel, loci: list[str]) -> tuple[list[str], list[int]]:
    """A suffix for every subset, and the places of those that share their locus with others."""
    uses = Counter(name for locus in model.loci for name in (locus.name, *locus.subset_names))
    suffixes: list[str] = []
    divided: list[int] = []
    for locus, whole in zip(model.loci, loci, strict=True):
        divided += range(len(suffixes), len(suffixes) + len(locus.subset_names))
        for number, name in enumerate(locus.subset_names, 1):
            repeated = locus.subset_names.count(name) > 1
            suffixes.append(f"{whole if uses[name] > 1 else ''}.{name}" + (f".{number}" if repeated else ""))
        suffixes += [] if locus.subset_names else [whole]
    return suffixes, divided
