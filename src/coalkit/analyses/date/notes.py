"""What the user should know before trusting a dated history."""

from coalkit.analyses.date.adequacy import FEWEST_BLOCKS
from coalkit.analyses.date.result import Dating
from coalkit.analyses.date.scale import HOW_TO_SCALE
from coalkit.formats.input_kind import InputKind
from coalkit.models.branch import SURE_SUPPORT

POOR_FIT = 0.01
SHRUNKEN = 0.5
"""Of the root's size. SNPs that were found in some samples lack new mutations, as small populations do."""


def result_warnings(result: Dating, shape_support: float, is_thinned: bool) -> list[str]:
    warnings, fit = [], result.fit
    assert fit is not None
    if result.time_unit == "relative" and is_thinned:
        warnings.append("Ages are relative to the root's split. Give the age of one split with --calibrate.")
    elif result.time_unit == "relative":
        why = "" if result.scale.mutation_rate is None else ", since the number of callable sites is unknown"
        warnings.append(f"Ages are relative to the root's split{why}. {HOW_TO_SCALE}")
    if shape_support < SURE_SUPPORT:
        warnings.append(
            f"The spectra chose the root or the tree, with a support of only {shape_support:.2f}. The "
            "intervals do not allow for that; give --outgroup or --tree."
        )
    if _have_all_shrunk(result):
        warnings.append(
            "Every population seems far smaller than their common ancestor. SNPs that were found in a few "
            "samples, as for an array, look the same, and then the dates are far too young."
        )
    if fit.p_value is None:
        warnings.append(
            f"With fewer than {FEWEST_BLOCKS} independent blocks, the intervals are rough and the fit is "
            "not tested."
        )
    elif fit.p_value < POOR_FIT:
        first, second = fit.pairs[0].populations
        of_spectra = " Linkage alone can do that to a spectrum." * (
            result.input_kind == InputKind.SPECTRUM.value
        )
        warnings.append(
            f"The history does not fully explain the spectra, least of all that of {first} and {second} "
            f"(p = {fit.p_value:.2g}). Structure, selection, flawed calls or other gene flow may bias the "
            f"dates.{of_spectra}"
        )
    return warnings


def _have_all_shrunk(result: Dating) -> bool:
    *tips, root = (each.size for each in (*result.sizes[: len(result.populations)], result.sizes[-1]))
    return root is not None and max(filter(None, tips), default=root) < SHRUNKEN * root
