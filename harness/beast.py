"""Runs BEAST 1.10 on the models of `coalkit demography`."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np

from coalkit.analyses.demography.mcmc.grid import widening_knots
from coalkit.arrays import Floats
from coalkit.formats.alignments.alignment import Alignment, read_alignment

THETA_PRIOR = "loguniform:1e-5,10"
GROWTH_PRIOR = "uniform:0,5000"
_OUR_NAMES = {"rootHeight": "root_height", "treeLength": "tree_length", "likelihood": "log_likelihood"}
# Debian's launcher leaves out the linear algebra that the skygrid needs.
_JARS = ("netlib-java", "jlapack-blas", "jlapack-lapack", "jlapack-xerbla", "f2jutil")
_CLASSPATH = ":".join(f"/usr/share/java/{name}.jar" for name in _JARS)
_STARTS = {"theta": 0.1, "growth": 10, "size": 30, "growth_rate": 0.01, "clock_rate": 0.002, "precision": 1}


def run_timed(command: list[str], folder: Path, **variables: str) -> tuple[str, float]:
    """A command's output, and the CPU seconds of its whole process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    # An exception in BEAST's chain leaves its exit status at 0.
    if done.returncode or "Exception in thread" in done.stderr:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_beast(beast: str, xml: str, seed: int) -> tuple[dict[str, Floats], float]:
    """The log's columns as 1 x draws, without the first tenth, and the CPU seconds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "run.xml").write_text(xml)
        options = ["-seed", str(seed), "-threads", "0", "-beagle_SSE", "-beagle_threading_off"]
        _, seconds = run_timed(
            [beast, *options, "run.xml"], folder, CLASSPATH=os.environ.get("CLASSPATH", _CLASSPATH)
        )
        lines = [line for line in next(folder.glob("*.log")).read_text().splitlines() if line[0] != "#"]
    table = np.loadtxt(lines[1 + len(lines) // 10 :])
    names = [_OUR_NAMES.get(name, name) for name in lines[0].split()]
    return {name: table[None, :, column] for column, name in enumerate(names)}, seconds


@dataclass(frozen=True)
class BeastModel:
    """One locus under HKY and a strict clock. Parameters have coalkit's names, and priors its spelling."""

    alignment: Alignment
    priors: dict[str, str]
    rate_categories: int = 1
    ages: Sequence[float] | None = None
    grid: Sequence[float] = field(default=())
    """For a skygrid, the ages at which the size changes. The log then has `log_size1` and so on."""


@dataclass(frozen=True)
class Case:
    """One analysis of real data, as each program is given it."""

    path: Path
    options: dict[str, Any]
    """For `estimate_demography`."""
    model: BeastModel


def real_cases(folder: Path) -> dict[str, Case]:
    """`folder` holds rsv2.nex and hcv_egypt_1993.nexus."""

    def case(file: str, priors: dict[str, str], options: dict[str, Any], **parts: Any) -> Case:
        priors = priors | {"kappa": "lognormal:1,1.25"}
        model = BeastModel(read_alignment(folder / file), priors, options.get("rate_categories", 1), **parts)
        return Case(folder / file, options | {f"{name}_prior": text for name, text in priors.items()}, model)

    years = np.array([int(name.rpartition("s")[2]) for name in read_alignment(folder / "rsv2.nex").names])
    # A grid of the default kind, fixed so that a change to the pilot run cannot move it.
    grid = widening_knots(32, 0.054, 0.35)[1:].tolist()
    return {
        "rsv2": case(
            "rsv2.nex",
            {"size": "loguniform:0.01,1e5", "clock_rate": "loguniform:1e-6,1"},
            {"date_pattern": r"s(\d+)$"},
            ages=(years.max() - years).tolist(),
        ),
        "hcv-skygrid": case(
            "hcv_egypt_1993.nexus",
            {"precision": "lognormal:2.05,2", "shape": "exponential:0.5"},
            {"model": "skygrid", "rate_categories": 4, "grid_points": grid},
            grid=grid,
        ),
        "hcv-growth": case(
            "hcv_egypt_1993.nexus",
            {"theta": THETA_PRIOR, "growth": GROWTH_PRIOR, "shape": "exponential:0.5"},
            {"model": "exponential", "rate_categories": 4},
        ),
    }


def beast_xml(model: BeastModel, states: int) -> str:
    """The model under the moves and weights that BEAUti chooses."""
    names = [quoteattr(name) for name in model.alignment.names]
    dates = [""] * len(names)
    if model.ages is not None:
        dates = [f'<date value="{age}" direction="backwards" units="years"/>' for age in model.ages]
    taxa = [f"<taxon id={name}>{date}</taxon>" for name, date in zip(names, dates, strict=True)]
    rows = zip(names, model.alignment.letters, strict=True)
    sequences = [f"<sequence><taxon idref={name}/>{row.tobytes().decode()}</sequence>" for name, row in rows]
    counts = [np.count_nonzero(model.alignment.letters == base) for base in b"ACGT"]
    size = "size" if "size" in model.priors else "theta"
    free = [name for name in model.priors if not (name == size and len(model.grid))]
    height, length = ("root_age", "tree_age") if size == "size" else ("rootHeight", "treeLength")
    logged = [*free, height, *(["log_size"] if len(model.grid) else [])]
    gamma = f'<gammaShape gammaCategories="{model.rate_categories}">{_new("shape")}</gammaShape>'
    clock = _new("clock_rate") if "clock_rate" in model.priors else '<parameter value="1"/>'
    return f"""<beast>
<taxa id="taxa">{"".join(taxa)}</taxa>
<alignment id="data" dataType="nucleotide">{"".join(sequences)}</alignment>
<patterns id="patterns" strip="false"><alignment idref="data"/></patterns>
<constantSize id="first" units="years"><populationSize><parameter value="{_STARTS[size]}"/></populationSize>
</constantSize>
<coalescentSimulator id="start"><taxa idref="taxa"/><constantSize idref="first"/></coalescentSimulator>
<treeModel id="tree"><coalescentTree idref="start"/>
  <rootHeight><parameter id="{height}"/></rootHeight>
  <nodeHeights internalNodes="true"><parameter id="inner"/></nodeHeights>
  <nodeHeights internalNodes="true" rootNode="true"><parameter id="all"/></nodeHeights>
</treeModel>
{_coalescent(model, size)}
<HKYModel id="hky">
  <frequencies><frequencyModel dataType="nucleotide" normalize="true">
    <frequencies><parameter value="{" ".join(map(str, counts))}"/></frequencies>
  </frequencyModel></frequencies>
  <kappa>{_new("kappa")}</kappa>
</HKYModel>
<siteModel id="sites"><substitutionModel><HKYModel idref="hky"/></substitutionModel>
  {gamma if model.rate_categories > 1 else ""}
</siteModel>
<strictClockBranchRates id="clock"><rate>{clock}</rate></strictClockBranchRates>
<treeDataLikelihood id="data.likelihood" useAmbiguities="true">
  <partition><patterns idref="patterns"/><siteModel idref="sites"/></partition><treeModel idref="tree"/>
  <strictClockBranchRates idref="clock"/>
</treeDataLikelihood>
<operators id="moves">{"".join(_moves(model, free, height))}</operators>
<mcmc id="chain" chainLength="{states}" autoOptimize="true">
  <joint id="joint"><prior id="prior">
    {"".join(_prior(name, model.priors[name]) for name in free)}
    <coalescentLikelihood idref="coalescent"/>
  </prior><likelihood id="likelihood"><treeDataLikelihood idref="data.likelihood"/></likelihood></joint>
  <operators idref="moves"/>
  <log logEvery="500" fileName="run.log"><likelihood idref="likelihood"/>{"".join(map(_old, logged))}
    <treeLengthStatistic id="{length}"><treeModel idref="tree"/></treeLengthStatistic></log>
</mcmc>
</beast>""".replace("<coalescentLikelihood idref", "<gmrfSkyGridLikelihood idref", bool(len(model.grid)))


def _new(name: str) -> str:
    floor = "" if name.startswith("growth") else ' lower="0"'
    return f'<parameter id="{name}" value="{_STARTS.get(name, 1)}"{floor}/>'


def _old(name: str) -> str:
    return f'<parameter idref="{name}"/>'


def _coalescent(model: BeastModel, size: str) -> str:
    tree = '<populationTree><treeModel idref="tree"/></populationTree>'
    if len(model.grid):
        return f"""<gmrfSkyGridLikelihood id="coalescent">
  <populationSizes>
    <parameter id="log_size" dimension="{len(model.grid) + 1}" value="{np.log(_STARTS[size])}"/>
  </populationSizes>
  <precisionParameter>{_new("precision")}</precisionParameter>
  <gridPoints><parameter value="{" ".join(map(str, model.grid))}"/></gridPoints>{tree}
</gmrfSkyGridLikelihood>"""
    growth = "".join(f"<growthRate>{_new(name)}</growthRate>" for name in model.priors if "growth" in name)
    kind = "exponentialGrowth" if growth else "constantSize"
    history = f'<{kind} units="years"><populationSize>{_new(size)}</populationSize>{growth}</{kind}>'
    return f'<coalescentLikelihood id="coalescent"><model>{history}</model>{tree}</coalescentLikelihood>'


def _moves(model: BeastModel, free: list[str], height: str) -> list[str]:
    tree = '<treeModel idref="tree"/>'
    moves = [
        f'<{name} weight="{weight}">{tree}</{name}>'
        for name, weight in {"narrowExchange": 30, "wideExchange": 3, "wilsonBalding": 3}.items()
    ]
    moves.append(f'<subtreeSlide size="1.0" gaussian="true" weight="30">{tree}</subtreeSlide>')
    moves.append(f'<uniformOperator weight="30">{_old("inner")}</uniformOperator>')
    for name in (*free, height):
        weight = 1 if name in ("kappa", "shape", "precision") else 3
        kind, step = ("randomWalk", "windowSize") if "growth" in name else ("scale", "scaleFactor")
        moves.append(f'<{kind}Operator {step}="0.75" weight="{weight}">{_old(name)}</{kind}Operator>')
    if "clock_rate" in free:
        both = f"<up>{_old('all')}</up><down>{_old('clock_rate')}</down>"
        moves.append(f'<upDownOperator scaleFactor="0.75" weight="3">{both}</upDownOperator>')
    elif model.ages is None:
        options = 'scaleFactor="0.75" scaleAll="true" ignoreBounds="true" weight="3"'
        moves.append(f"<scaleOperator {options}>{_old('all')}</scaleOperator>")
    if len(model.grid):
        # With the block update alone, the sizes froze for good early in a run of 12 million states.
        moves.append(
            f'<randomWalkOperator windowSize="1" weight="10">{_old("log_size")}</randomWalkOperator>'
        )
        grid = '<gmrfSkyrideLikelihood idref="coalescent"/>'
        moves.append(
            f'<gmrfGridBlockUpdateOperator scaleFactor="1" weight="2">{grid}</gmrfGridBlockUpdateOperator>'
        )
    return moves


def _prior(name: str, text: str) -> str:
    kind, _, listed = text.partition(":")
    first, *others = listed.split(",")
    if kind == "lognormal":
        return f'<logNormalPrior mu="{first}" sigma="{others[0]}" offset="0">{_old(name)}</logNormalPrior>'
    if kind == "exponential":
        return f'<exponentialPrior mean="{first}" offset="0">{_old(name)}</exponentialPrior>'
    bounds = f'<uniformPrior lower="{first}" upper="{others[0]}">{_old(name)}</uniformPrior>'
    return bounds + (f"<oneOnXPrior>{_old(name)}</oneOnXPrior>" if kind == "loguniform" else "")
