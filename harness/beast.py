"""Runs BEAST 1.10 on the models of `coalkit demography`."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from coalkit.arrays import Floats
from coalkit.formats.alignment import Alignment

THETA_PRIOR = "loguniform:1e-5,10"
GROWTH_PRIOR = "uniform:0,5000"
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
