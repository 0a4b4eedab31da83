"""Posterior means of `coalkit demography` beside BEAST's.

    python -m verification.demography_beast --reference FOLDER
    python -m verification.demography_beast --alignment hcv_egypt_1993.nexus --beast beast-mcmc

The first compares with stored runs (posteriors.json and its alignments). The second runs BEAST 1.10 on any
alignment, with exponential growth and four gamma rates. Every mean must be within four combined errors.
"""

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from coalkit import estimate_demography
from coalkit.arrays import Floats
from coalkit.demography.diagnostics import summarise
from coalkit.demography.result import Demography
from coalkit.formats.alignment import Alignment, read_alignment

THETA_PRIOR = "loguniform:1e-5,10"
GROWTH_PRIOR = "uniform:0,5000"
MOST_ERRORS = 4
_OUR_NAMES = {"rootHeight": "root_height", "treeLength": "tree_length", "likelihood": "log_likelihood"}


def run_timed(command: list[str], folder: Path) -> tuple[str, float]:
    """A command's output, and the CPU seconds of its whole process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_beast(beast: str, xml: str, seed: int) -> tuple[dict[str, Floats], float]:
    """The log's columns as 1 x draws, without the first tenth, and the CPU seconds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "run.xml").write_text(xml)
        options = ["-seed", str(seed), "-threads", "0", "-beagle_SSE", "-beagle_threading_off"]
        _, seconds = run_timed([beast, *options, "run.xml"], folder)
        lines = [line for line in next(folder.glob("*.log")).read_text().splitlines() if line[0] != "#"]
    table = np.loadtxt(lines[1 + len(lines) // 10 :])
    names = [_OUR_NAMES.get(name, name) for name in lines[0].split()]
    return {name: table[None, :, column] for column, name in enumerate(names)}, seconds


def beast_xml(alignment: Alignment, frequencies: list[float], states: int) -> str:
    """Our model with growth and four gamma rates, under the moves and weights that BEAUti chooses."""
    rows = zip(map(quoteattr, alignment.names), alignment.letters, strict=True)
    sequences = [f"<sequence><taxon id={name}/>{row.tobytes().decode()}</sequence>" for name, row in rows]
    scalers = {"kappa": 1, "shape": 1, "theta": 3, "rootHeight": 3}
    tree_moves = {"narrowExchange": 30, "wideExchange": 3, "wilsonBalding": 3}
    moves = [
        f'<scaleOperator scaleFactor="0.75" weight="{weight}"><parameter idref="{name}"/></scaleOperator>'
        for name, weight in scalers.items()
    ] + [
        f'<{name} weight="{weight}"><treeModel idref="tree"/></{name}>' for name, weight in tree_moves.items()
    ]
    logged = [f'<parameter idref="{name}"/>' for name in ("growth", *scalers)]
    taxa = [f"<taxon idref={quoteattr(name)}/>" for name in alignment.names]
    return f"""<beast>
<alignment id="data" dataType="nucleotide">{"".join(sequences)}</alignment>
<taxa id="taxa">{"".join(taxa)}</taxa>
<patterns id="patterns" strip="false"><alignment idref="data"/></patterns>
<exponentialGrowth id="size" units="substitutions">
  <populationSize><parameter id="theta" value="0.1" lower="0"/></populationSize>
  <growthRate><parameter id="growth" value="10"/></growthRate>
</exponentialGrowth>
<coalescentSimulator id="start"><taxa idref="taxa"/><exponentialGrowth idref="size"/></coalescentSimulator>
<treeModel id="tree"><coalescentTree idref="start"/>
  <rootHeight><parameter id="rootHeight"/></rootHeight>
  <nodeHeights internalNodes="true"><parameter id="inner"/></nodeHeights>
  <nodeHeights internalNodes="true" rootNode="true"><parameter id="all"/></nodeHeights>
</treeModel>
<HKYModel id="hky">
  <frequencies><frequencyModel dataType="nucleotide" normalize="true">
    <frequencies><parameter value="{" ".join(map(str, frequencies))}"/></frequencies>
  </frequencyModel></frequencies>
  <kappa><parameter id="kappa" value="2" lower="0"/></kappa>
</HKYModel>
<siteModel id="sites"><substitutionModel><HKYModel idref="hky"/></substitutionModel>
  <gammaShape gammaCategories="4"><parameter id="shape" value="0.5" lower="0"/></gammaShape>
</siteModel>
<strictClockBranchRates id="clock"><rate><parameter value="1"/></rate></strictClockBranchRates>
<treeDataLikelihood id="data.likelihood" useAmbiguities="true">
  <partition><patterns idref="patterns"/><siteModel idref="sites"/></partition><treeModel idref="tree"/>
  <strictClockBranchRates idref="clock"/>
</treeDataLikelihood>
<operators id="moves">{"".join(moves)}
  <scaleOperator scaleFactor="0.75" scaleAll="true" ignoreBounds="true" weight="3">
    <parameter idref="all"/></scaleOperator>
  <subtreeSlide size="1.0" gaussian="true" weight="30"><treeModel idref="tree"/></subtreeSlide>
  <uniformOperator weight="30"><parameter idref="inner"/></uniformOperator>
  <randomWalkOperator windowSize="1.0" weight="3"><parameter idref="growth"/></randomWalkOperator>
</operators>
<mcmc id="chain" chainLength="{states}" autoOptimize="true">
  <joint id="joint"><prior id="prior">
    <logNormalPrior mu="1" sigma="1.25" offset="0"><parameter idref="kappa"/></logNormalPrior>
    <exponentialPrior mean="0.5" offset="0"><parameter idref="shape"/></exponentialPrior>
    <oneOnXPrior><parameter idref="theta"/></oneOnXPrior>
    <uniformPrior lower="1e-5" upper="10"><parameter idref="theta"/></uniformPrior>
    <uniformPrior lower="0" upper="5000"><parameter idref="growth"/></uniformPrior>
    <coalescentLikelihood><model><exponentialGrowth idref="size"/></model>
      <populationTree><treeModel idref="tree"/></populationTree></coalescentLikelihood>
  </prior><likelihood id="likelihood"><treeDataLikelihood idref="data.likelihood"/></likelihood></joint>
  <operators idref="moves"/>
  <log logEvery="200" fileName="run.log"><likelihood idref="likelihood"/>{"".join(logged)}
    <treeLengthStatistic id="treeLength"><treeModel idref="tree"/></treeLengthStatistic></log>
</mcmc>
</beast>"""


def compare(case: str, ours: Demography, theirs: dict[str, tuple[float, float]]) -> bool:
    """Print a row for each quantity. `theirs` holds means and their errors."""
    agrees = ours.converged
    for name in (*ours.parameters, "tree_length", "log_likelihood"):
        summary, (mean, error) = summarise(ours.draws(name)), theirs[name]
        gap = (summary.mean - mean) / math.hypot(summary.mcse, error)
        agrees &= abs(gap) <= MOST_ERRORS
        cells = f"{summary.mean:.6g} ± {summary.mcse:.2g} | {mean:.6g} ± {error:.2g} | {gap:+.1f}"
        print(f"| {case} | {name} | {cells} |", flush=True)
    return agrees


def against_stored(folder: Path, ess: int, seed: int) -> bool:
    agrees = True
    for case, stored in json.loads((folder / "posteriors.json").read_text())["cases"].items():
        growing = "growth" in stored["priors"]
        ours = estimate_demography(
            folder / stored["alignment"],
            model="exponential" if growing else "constant",
            theta_prior=THETA_PRIOR,
            growth_prior=GROWTH_PRIOR if growing else None,
            ess=ess,
            seed=seed,
            threads=1,
        )
        theirs = {name: (values["mean"], values["mcse_mean"]) for name, values in stored["posterior"].items()}
        agrees &= compare(case, ours, theirs)
    return agrees


def against_fresh(path: Path, beast: str, ess: int, states: int, seed: int) -> bool:
    alignment, started = read_alignment(path), time.process_time()
    ours = estimate_demography(
        alignment,
        model="exponential",
        rate_categories=4,
        theta_prior=THETA_PRIOR,
        growth_prior=GROWTH_PRIOR,
        ess=ess,
        seed=seed,
        threads=1,
    )
    our_seconds = time.process_time() - started
    xml = beast_xml(alignment, list(ours.alignment.base_frequencies.values()), states)
    draws, their_seconds = run_beast(beast, xml, seed)
    theirs = {name: summarise(draws[name]) for name in (*ours.parameters, "tree_length", "log_likelihood")}
    agrees = compare(
        path.stem, ours, {name: (summary.mean, summary.mcse) for name, summary in theirs.items()}
    )
    print()
    for program, summaries, seconds in (
        ("coalkit", ours.parameters, our_seconds),
        ("BEAST", theirs, their_seconds),
    ):
        least = min(summaries[name].ess for name in ours.parameters)
        print(f"{program}: least ESS {least:.0f} in {seconds:.0f} CPU seconds")
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reference", type=Path, help="folder with posteriors.json")
    parser.add_argument("--alignment", type=Path, help="run BEAST on this")
    parser.add_argument("--beast", default="beast-mcmc")
    parser.add_argument("--full", action="store_true", help="five times as long")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not (options.reference or options.alignment):
        parser.error("give --reference or --alignment")
    scale, agrees = 5 if options.full else 1, True
    print("| Alignment | Quantity | coalkit | BEAST | Gap, in combined errors |\n|---|---|---|---|---|")
    if options.reference:
        agrees &= against_stored(options.reference, 4000 * scale, options.seed)
    if options.alignment:
        agrees &= against_fresh(
            options.alignment, options.beast, 1000 * scale, 2_000_000 * scale, options.seed
        )
    print("\nPASS" if agrees else "\nFAIL")
    sys.exit(not agrees)


if __name__ == "__main__":
    main()
