"""Dates a species tree by the lengths of its gene trees."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalkit.account import Account
from coalkit.analyses.date.model import Calibration
from coalkit.analyses.date.relaxed_clock import Normal, relaxed_ages, split_of
from coalkit.analyses.date.result import Dating, RelaxedClock, Scale
from coalkit.analyses.date.scale import Scaling
from coalkit.analyses.date.sources import Request, clade_supports, graph_of, has_doubtful_root
from coalkit.analyses.infer.plan import make_plan
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.running import run_plan
from coalkit.arrays import Floats
from coalkit.data.loci import LoadedLoci
from coalkit.errors import InputError
from coalkit.evidence.gene_trees.lengths.fitting import fit_substitutions
from coalkit.evidence.gene_trees.lengths.measuring import has_lengths
from coalkit.models.dated_history import Deme, Epoch, Interval, Size, Split
from coalkit.models.population_tree import PopulationTree, to_named
from coalkit.statistics.significance import errors_at_95

TOLD_WITHIN = 2.0
"""A size is reported if its interval lies within this factor. Its neighbours alone give about that much."""
NO_LENGTHS = "dates need gene trees with lengths in substitutions, which between them span every branch"


def date_gene_trees(loaded: LoadedLoci, request: Request, scaling: Scaling) -> Dating:
    request = replace(request, settings=replace(request.settings, evidence="auto"))
    run, account = request.start(loaded.populations), loaded.account.copy()
    gene_trees = loaded.gene_trees or []
    # A refusal should not wait for the search.
    calibrations = scaling.calibrations_of(run.populations)
    if not any(map(has_lengths, gene_trees)):
        raise InputError(NO_LENGTHS)
    tree, supports = _species_tree(loaded, request, run, account)
    scaling.check_nesting(tree, functools.partial(split_of, tree), run.populations)
    if (fit := fit_substitutions(gene_trees, tree, run.workers)) is None:
        raise InputError(NO_LENGTHS)
    rate = scaling.mutation_rate and scaling.mutation_rate / (scaling.generation_time or 1)
    calibrations = calibrations if rate is None else ()
    ages = relaxed_ages(tree.with_lengths(np.append(fit.length, np.inf)), fit.covariance, calibrations, rate)
    time_unit = scaling.time_unit(has_sites=True)
    has_generations = time_unit in ("years", "generations")
    if time_unit == "relative":
        account.warn("Ages are relative to the root's split. Give --mutation-rate or --calibrate.")

    errors = errors_at_95(fit.num_loci)
    tips, names = tree.num_populations, [run.names(clade) for clade in tree.clades()]
    dated = _split_ages(ages.age.intervals(errors), tree, calibrations)
    age = np.array([0.0] * tips + [each for each, _ in dated])
    # A coalescent unit is 2N generations.
    generation = (scaling.generation_time or 1) if has_generations else 1
    log_size = np.log(fit.size / 2 / generation) - ages.rate.mean
    sizes = _with_intervals(Normal(log_size, fit.log_errors[1] ** 2 + ages.rate.variance).intervals(errors))
    is_told = errors * fit.log_errors[1] < math.log(TOLD_WITHIN)
    demes = []
    for node, parent in enumerate([*tree.parent[:-1].tolist(), None]):
        epoch = Epoch(None if parent is None else age.item(parent), age.item(node), *sizes[node])
        demes.append(Deme(names[node], parent, (epoch,)))
    splits = (
        Split(clade, *each, supports.get(frozenset(clade)))
        for clade, each in zip(names[tips:], dated, strict=True)
    )
    return Dating(
        time_unit=time_unit,
        tree=to_named(tree.with_lengths(age[tree.parent] - age), run.populations),
        splits=tuple(sorted(splits, key=lambda each: -each.age)),
        sizes=tuple(
            Size(clade, *size) if told else Size(clade, None, None)
            for clade, size, told in zip(names, sizes, is_told, strict=True)
        ),
        demes=tuple(demes),
        clock=RelaxedClock(*_with_intervals(ages.rate.intervals(errors))[-1], ages.spread),
        scale=Scale(scaling.mutation_rate, scaling.generation_time, has_generations=has_generations),
        model_source="inferred" if run.settings.tree is None else "given",
        populations=run.populations,
        num_blocks=fit.num_loci,
        input_kind=loaded.kind.value,
        seed=run.seed,
        summary=dict(account.counts),
        warnings=tuple(account.warnings),
    )


def _species_tree(
    loaded: LoadedLoci, request: Request, run: Run, account: Account
) -> tuple[PopulationTree, dict[frozenset[str], float | None]]:
    """With the support of its clades, unless it was given."""
    if run.settings.tree is not None:
        graph, supports = request.given_graph(run), {}
    else:
        found, _ = run_plan(make_plan(loaded, run), loaded, run)
        graph, supports = graph_of(found), clade_supports(found)
        if len(run.populations) > 2 and has_doubtful_root(found, run):
            account.warn(
                "The gene trees leave the root in doubt, and every age rests on it; give --outgroup."
            )
    if not graph.is_tree:
        account.warn(
            "Only the major tree is dated. Loci that came by gene flow count too, so the splits that they "
            "cross may seem too young."
        )
    return graph.major_tree(), supports


def _with_intervals(found: Floats) -> list[tuple[float, Interval]]:
    return [(value, (low, high)) for value, low, high in found.T.tolist()]


def _split_ages(
    found: Floats, tree: PopulationTree, calibrations: Sequence[Calibration]
) -> list[tuple[float, Interval]]:
    """`found` has each inner node's age and its interval's ends, shaped (3, nodes)."""
    tips = tree.num_populations
    # The fit only holds a fixed age very near its value.
    for clade, log_age, spread in calibrations:
        if not spread:
            found[:, split_of(tree, clade) - tips] = math.exp(log_age)
    # No interval need reach past that of an older split.
    for node in reversed(tree.inner_branches()):
        found[2, node - tips] = min(found[2, node - tips], found[2, tree.parent[node] - tips])
    return _with_intervals(found)
