"""Population trees and graphs, gene tree probabilities, demography and study design under the coalescent."""

import importlib
from typing import Any

from coalkit.version import VERSION as __version__

# Names load on first use, so that importing the package does not import Numba.
_PUBLIC = {
    "infer": "coalkit.analyses.infer.infer",
    "Inference": "coalkit.analyses.infer.result",
    "write_inference": "coalkit.report.inference.files",
    "find_populations": "coalkit.analyses.populations.populations",
    "Populations": "coalkit.analyses.populations.result",
    "date": "coalkit.analyses.date.date",
    "Dating": "coalkit.analyses.date.result",
    "write_dating": "coalkit.report.dating.files",
    "draw": "coalkit.report.redrawing",
    "data_frames": "coalkit.report.frames",
    "gene_tree_probabilities": "coalkit.analyses.probability",
    "fstats": "coalkit.analyses.fstats.estimate",
    "sources": "coalkit.analyses.sources.sources",
    "scan": "coalkit.analyses.scan.scan",
    "estimate_demography": "coalkit.analyses.demography.estimate",
    "run_stells": "coalkit.analyses.stells",
    "compile_kernels": "coalkit.analyses.rehearsal",
    "InputError": "coalkit.errors",
    "LimitError": "coalkit.errors",
    "Tree": "coalkit.models.tree",
    "format_newick": "coalkit.formats.trees.newick",
    "parse_newick": "coalkit.formats.trees.newick",
    "read_tree": "coalkit.formats.trees.tree_files",
    "read_trees": "coalkit.formats.trees.tree_files",
    "read_graphs": "coalkit.formats.graphs.reading",
    "format_graph": "coalkit.formats.graphs.reading",
    "design_accuracy": "coalkit.analyses.design.accuracy",
    "design_branches": "coalkit.analyses.design.branches",
    "design_quartet": "coalkit.analyses.design.quartet",
    "design_select": "coalkit.analyses.design.select",
    "InputOptions": "coalkit.data.options",
    "build_gene_trees": "coalkit.analyses.genetrees",
    "choose_loci": "coalkit.analyses.loci",
    "load_loci": "coalkit.data.loading",
    "read_haplotypes": "coalkit.data.loading",
    "simulate_gene_trees": "coalkit.analyses.simulate.gene_trees",
    "simulate_haplotypes": "coalkit.analyses.simulate.haplotypes",
}

__all__ = ["__version__", *_PUBLIC]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'coalkit' has no attribute {name!r}")
    return getattr(importlib.import_module(_PUBLIC[name]), name)


def __dir__() -> list[str]:
    return __all__
