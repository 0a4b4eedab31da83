"""Under NUMBA_DISABLE_JIT=1 the kernels are plain Python, and give what they give when compiled."""

import json
import os
import subprocess
import sys

import pytest

SCRIPT = """
import json, coalkit
tree = coalkit.parse_newick("((A:0.3,B:0):0.4,C:0.7);")
genes = ["[&R](((A,A),B),(C,C));", "[&R]((A,(B,B)),(A,C));", "[&R](((A,C),B),C);", "[&U]((A,A,B),(B,C),C);"]
genes = [coalkit.parse_newick(each) for each in genes]
found = [
    coalkit.gene_tree_probabilities(genes, tree=tree, engine=engine, seed=1, max_error=0.1).log_likelihood
    for engine in ("configurations", "compact", "sampled")
]
found.append(coalkit.infer(genes[:3], seed=1, threads=1, bootstrap=20).log_likelihood)
found.append(coalkit.design_accuracy(tree, states=2, seed=1).to_dict()["marginal_ml"]["accuracy"])
print(json.dumps(found))
"""


def run(disabled):
    environment = {**os.environ, "NUMBA_DISABLE_JIT": disabled}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "RuntimeWarning" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def test_small_problems_give_the_compiled_answers():
    assert run("1") == pytest.approx(run("0"), abs=1e-3)
