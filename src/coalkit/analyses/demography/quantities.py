"""The quantities that a model reports, by name, from the columns of its trace."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.analyses.demography.model import Model
from coalkit.analyses.demography.sampler import LENGTH, LOG_LIKELIHOOD, ROOT
from coalkit.analyses.demography.sampling_times import SamplingTimes
from coalkit.arrays import Floats

# These give another parameter again, in other terms.
RESTATED = ("root_date", "gene_copies")


@dataclass(frozen=True)
class Units:
    timed: bool = False
    """Whether the chain counts time by a clock rate, and not in substitutions per site."""
    dates: SamplingTimes | None = None
    generation_time: float | None = None


class Quantities(NamedTuple):
    """Each is chains x draws."""

    parameters: dict[str, Floats]
    cells: dict[str, Floats]
    """The log sizes of a skygrid."""
    others: dict[str, Floats]
    fixed: frozenset[str]
    """The parameters that are held, or that only restate another."""


def name_quantities(model: Model, units: Units, trace: Floats) -> Quantities:
    """`trace` is chains x draws x columns. With several loci, a locus's own quantities end in its name."""
    values, priors = model.values(trace), model.priors
    size, growth, clock = values.sizes[..., 0], values.growth[..., 0], values.clock_rate[..., 0]
    roots, growing = model.locus_column(trace, ROOT), priors.growth.low < priors.growth.high
    root, several = roots.max(axis=-1), len(model.loci) > 1
    loci = [f".{locus.name}" if several else "" for locus in model.loci]
    subsets, divided = _subset_suffixes(model, loci)

    def each(name: str, columns: Floats, suffixes: list[str]) -> dict[str, Floats]:
        return {name + suffix: columns[..., place] for place, suffix in enumerate(suffixes)}

    found = {"theta": size * clock} | ({"growth": growth / clock} if growing else {})
    if len(model.history.knots) > 1:
        found["precision"] = values.precision[..., 0]
    own = each("kappa", values.kappas, subsets) | (
        each("shape", values.shapes, loci) if model.categories > 1 else {}
    )
    own |= {f"relative_rate{subsets[place]}": values.subset_rates[..., place] for place in divided}
    found |= ({} if several else own) | {"root_height": root * clock}
    fixed = set(RESTATED) | (set() if model.rates.clock is None else {"clock_rate"})
    if units.timed:
        found |= {"clock_rate": clock, "size": size} | ({"growth_rate": growth} if growing else {})
        found["root_age"] = root
        if units.dates:
            found["root_date"] = units.dates.date_at(root)
        if units.generation_time:
            found["gene_copies"] = size / units.generation_time
    if several:
        found |= each("root_age" if units.timed else "root_height", roots, loci)
        if model.rates.loci is None:
            found |= each("locus_rate", values.locus_rates, loci)
            if model.rates.reference is not None:
                reference = "locus_rate" + loci[model.rates.reference]
                found[reference] = found[reference].round(9)
                fixed.add(reference)
        found |= own
    cells = {}
    if len(model.history.knots) > 1:
        cells = each(
            "log_size", np.log(values.sizes), [str(cell + 1) for cell in range(len(model.history.knots))]
        )
    others = {
        "tree_length": (model.locus_column(trace, LENGTH) * values.locus_rates).sum(axis=-1) * clock,
        "log_likelihood": model.locus_column(trace, LOG_LIKELIHOOD).sum(axis=-1),
    }
    return Quantities(found, cells, others, frozenset(fixed))


def _subset_suffixes(model: Model, loci: list[str]) -> tuple[list[str], list[int]]:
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
