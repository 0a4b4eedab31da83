"""A result's tables as pandas DataFrames."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from coalkit.analyses.date.result import Dating
from coalkit.analyses.demography.result import Demography
from coalkit.analyses.fstats.result import FStatistics
from coalkit.analyses.genetrees import BuiltGeneTrees
from coalkit.analyses.infer.result import Inference
from coalkit.analyses.loci import LocusSurvey
from coalkit.analyses.populations.result import Populations
from coalkit.analyses.probability import GeneTreeProbabilities
from coalkit.analyses.scan.result import Scan
from coalkit.analyses.sources.result import SourceModels
from coalkit.formats.tables.table import Table
from coalkit.report.dating.tables import dating_tables
from coalkit.report.demography.files import demography_tables
from coalkit.report.design.tables import design_tables
from coalkit.report.f_statistics import fstats_tables
from coalkit.report.inference.tables import inference_tables
from coalkit.report.loci import gene_tree_table, probability_table, thresholds_table
from coalkit.report.populations import populations_tables
from coalkit.report.scan import scan_tables
from coalkit.report.sources import sources_tables

if TYPE_CHECKING:
    from pandas import DataFrame

_TABLES: dict[type, Callable[[Any], dict[str, Table]]] = {
    Inference: inference_tables,
    Dating: dating_tables,
    Populations: populations_tables,
    FStatistics: fstats_tables,
    SourceModels: sources_tables,
    Scan: scan_tables,
    Demography: demography_tables,
    GeneTreeProbabilities: lambda found: {"loci.tsv": probability_table(found)},
    BuiltGeneTrees: lambda built: {"loci.tsv": gene_tree_table(built)},
    LocusSurvey: lambda survey: {"thresholds.tsv": thresholds_table(survey)},
}


def data_frames(result: object) -> dict[str, "DataFrame"]:
    """Each table that `-o` would write for any result, under its file's name without `.tsv`.

    It needs pandas, which coalkit does not install.
    """
    import pandas

    tables = _TABLES.get(type(result), design_tables)(result)
    return {
        name.removesuffix(".tsv"): pandas.DataFrame(map(tuple, table.rows), columns=table.header)
        for name, table in tables.items()
    }
