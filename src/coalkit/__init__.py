"""Population trees and graphs, gene tree probabilities, demography and study design under the coalescent."""

import importlib
from typing import Any

from coalkit.version import VERSION as __version__

# Names load on first use, so that importing the package does not import Numba.
_PUBLIC = {
    "estimate_demography": "coalkit.demography.estimate",
    "infer": "coalkit.inference.infer",
    "Inference": "coalkit.inference.result",
    "write_inference": "coalkit.report.inference.files",
    "gene_tree_probabilities": "coalkit.inference.probability",
    "fstats": "coalkit.f_statistics.estimate",
    "run_stells": "coalkit.inference.stells",
    "InputError": "coalkit.errors",
    "LimitError": "coalkit.errors",
    "Tree": "coalkit.models.tree",
    "format_newick": "coalkit.formats.newick",
    "parse_newick": "coalkit.formats.newick",
    "read_tree": "coalkit.formats.tree_files",
    "read_trees": "coalkit.formats.tree_files",
    "read_graphs": "coalkit.formats.graphs",
    "format_graph": "coalkit.formats.graphs",
    "design_accuracy": "coalkit.design.accuracy",
    "design_branches": "coalkit.design.branches",
    "design_quartet": "coalkit.design.quartet",
    "design_select": "coalkit.design.select",
    "InputOptions": "coalkit.data.options",
    "build_gene_trees": "coalkit.data.gene_trees",
    "choose_loci": "coalkit.data.haplotypes.locus_survey",
    "load_loci": "coalkit.data.loading",
    "read_haplotypes": "coalkit.data.haplotypes.reading",
    "simulate_gene_trees": "coalkit.simulation.gene_trees",
    "simulate_haplotypes": "coalkit.simulation.haplotypes",
}

__all__ = ["__version__", *_PUBLIC]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'coalkit' has no attribute {name!r}")
    return getattr(importlib.import_module(_PUBLIC[name]), name)


def __dir__() -> list[str]:
    return __all__
