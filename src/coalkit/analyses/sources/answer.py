"""What the models say, in sentences."""

from collections.abc import Sequence

from coalkit.analyses.sources.result import REJECTED_BELOW, Mixture, RankTest, SourcePair
from coalkit.analyses.wording import first_few
from coalkit.models.clade_names import listed


def answer(
    target: str, models: Sequence[Mixture], pairs: Sequence[SourcePair], ranks: Sequence[RankTest]
) -> tuple[str, ...]:
    """`models` are in order, best first."""
    survivors = [each for each in models if each.verdict == "survives"]
    sentences = _of_survivors(target, survivors, len(models)) if survivors else _of_failure(target, models)
    if alike := ["{} from {}".format(*each.sources) for each in pairs if not each.is_rejected]:
        sentences.append(
            f"The references cannot tell {first_few(alike)}, so one may stand in for the other. Add a "
            "reference that is closer to one of them."
        )
    if len(ranks) > 1 and ranks[0].is_rejected:
        streams = next((each.rank for each in ranks if not each.is_rejected), len(ranks)) + 1
        sentences.append(f"The target and the sources together need at least {streams} streams of ancestry.")
    if untested := sum(each.verdict == "untested" for each in models):
        sentences.append(
            f"The references are too few to test {untested:,} of the models, since a test needs more "
            "references than sources."
        )
    sentences.append(
        "A model that is not rejected is not thereby true: these references just cannot tell it from the "
        "truth. A source stands for its unsampled relatives, and a higher p-value is no reason to prefer "
        "a model."
    )
    return tuple(sentences)


def _of_survivors(target: str, survivors: Sequence[Mixture], num_models: int) -> list[str]:
    best, *others = survivors
    verb = "survive" if others else "survives"
    which = "One of the simplest" if others and others[0].rank == best.rank else "The simplest"
    sentences = [
        f"{len(survivors):,} of {num_models:,} models {verb}, with p of {REJECTED_BELOW} or more and no "
        f"negative share. {which if others else 'It'} has {target} as {_shares(best)}."
    ]
    rivals = [" + ".join(each.sources) for each in others if not set(best.sources) < set(each.sources)]
    if rivals:
        sentences.append(f"The data do not choose between that and {first_few(rivals)}.")
    if len(others) > len(rivals):
        sentences.append("The other survivors only add sources to it, which the data do not call for.")
    return sentences


def _of_failure(target: str, models: Sequence[Mixture]) -> list[str]:
    nearest = next((each for each in models if min(each.proportions or [-1]) >= 0), models[0])
    sentences = [
        f"No tested model survives. The nearest has {target} as {_shares(nearest)}, which is only a guide."
    ]
    if nearest.is_rejected and nearest.worst_z is not None:
        sentences.append(
            f"The reference that fits it worst is {nearest.worst_reference} (z = {nearest.worst_z:.1f}), "
            f"which shares {'more' if nearest.worst_z > 0 else 'less'} with {target} than that mixture "
            "would. A source may be missing, or genes may have passed between that reference and the target "
            "or a source."
        )
    if infeasible := [" + ".join(each.sources) for each in models if each.verdict == "infeasible"]:
        sentences.append(f"Only a negative share lets the data fit {first_few(infeasible)}.")
    return sentences


def _shares(model: Mixture) -> str:
    parts = zip(model.proportions or (), model.adjusted_errors or (), model.sources, strict=False)
    shares = listed([f"{share:.1%} ± {error:.1%} {name}" for share, error, name in parts] or [""])
    what = shares if model.rank else f"a sister of {model.sources[0]}"
    return (
        f"{what} (untested)"
        if model.adjusted_p_value is None
        else f"{what} (p = {model.adjusted_p_value:.2g})"
    )
