"""The methods paragraph for a run of `infer`, and the papers that it cites."""

from collections import Counter

from coalkit.analyses.infer.result import Inference
from coalkit.analyses.wording import set_aside_sentence
from coalkit.counts import Count, LeftOut
from coalkit.formats.input_kind import InputKind
from coalkit.models.branch import Admixture, Branch
from coalkit.report.inference.text import count_of
from coalkit.version import VERSION

_PAPERS = {
    "Cavalli-Sforza and Edwards 1967": "Cavalli-Sforza LL, Edwards AWF (1967). Phylogenetic analysis: models "
    "and estimation procedures. Evolution 21:550-570.",
    "Degnan and Salter 2005": "Degnan JH, Salter LA (2005). Gene tree distributions under the coalescent "
    "process. Evolution 59:24-37.",
    "Kishino et al. 1990": "Kishino H, Miyata T, Hasegawa M (1990). Maximum likelihood inference of protein "
    "phylogeny and the origin of chloroplasts. Journal of Molecular Evolution 31:151-160.",
    "Saitou and Nei 1987": "Saitou N, Nei M (1987). The neighbor-joining method: a new method for "
    "reconstructing phylogenetic trees. Molecular Biology and Evolution 4:406-425.",
    "Shimodaira and Hasegawa 1999": "Shimodaira H, Hasegawa M (1999). Multiple comparisons of "
    "log-likelihoods with applications to phylogenetic inference. Molecular Biology and Evolution "
    "16:1114-1116.",
    "Willson et al. 2022": "Willson J, Roddur MS, Liu B, Zaharias P, Warnow T (2022). DISCO: species tree "
    "inference using multicopy gene family tree decomposition. Systematic Biology 71:610-629.",
    "Wu 2012": "Wu Y (2012). Coalescent-based species tree inference from gene tree topologies under "
    "incomplete lineage sorting by maximum likelihood. Evolution 66:763-775.",
    "Wu 2015": "Wu Y (2015). A coalescent-based method for population tree inference with haplotypes. "
    "Bioinformatics 31:691-698.",
    "Wu 2016": "Wu Y (2016). An algorithm for computing the gene tree probability under the multispecies "
    "coalescent and its application in the inference of population tree. Bioinformatics 32:i225-i233.",
    "Yu et al. 2012": "Yu Y, Degnan JH, Nakhleh L (2012). The probability of a gene tree topology within a "
    "phylogenetic network with applications to hybridization detection. PLoS Genetics 8:e1002660.",
    "Zhang et al. 2020": "Zhang C, Scornavacca C, Molloy EK, Mirarab S (2020). ASTRAL-Pro: quartet-based "
    "species-tree inference despite paralogy. Molecular Biology and Evolution 37:3292-3307.",
}
_SUPPORT_PARTS = {
    "likelihood": "the share of the likelihood among the models compared",
    "interval": "that share against a length or proportion of 0",
    "root": "the chance that the root lay outside the clade",
    "gene_flow": "the chance that gene flow had not made the clade",
    "stability": "the chance that no one class of SNPs had made the claim",
}


def methods_paragraph(result: Inference) -> str:
    if result.evidence == "frequencies":
        method = _frequencies(result)
    else:
        method = _data(result) + (_pairwise(result) if result.method == "pairwise" else _likelihood(result))
    return " ".join([*method, *_samples(result), *_gene_flow(result), *_root(result), *_uncertainty(result)])


def cited_papers(paragraph: str) -> list[str]:
    return [paper for citation, paper in _PAPERS.items() if citation in paragraph]


def _data(result: Inference) -> list[str]:
    summary, loci = result.summary, count_of(result.num_loci, "locus", "loci")
    kind = InputKind(result.input_kind)
    source = {InputKind.GENE_TREES: "gene trees", InputKind.TREE_SEQUENCE: "local trees"}.get(kind)
    is_built = source is None and result.evidence == "gene trees"
    sequences = "alignments" if is_built else "phased haplotypes"
    sentences = [
        f"We estimated the tree of {len(result.populations):,} {result.tip_nouns[1]} from the "
        f"{source or sequences} at {loci} with coalkit {VERSION} (seed {result.seed})."
    ]
    if is_built:
        model = "LG, with VeryFastTree" if Count.PROTEIN_COLUMNS in summary else "HKY with gamma rates"
        sentences.append(f"Each locus's gene tree was estimated by maximum likelihood ({model}).")
    elif source is None:
        sentences.append(
            "Each locus's gene tree was its perfect phylogeny, after any conflicting sites were removed "
            "(Wu 2015)."
        )
    elif kind is InputKind.GENE_TREES:
        rooted = summary.get(Count.ROOTED_TREES, 0)
        mixed = f"rooted at {rooted:,} loci and as unrooted at the others"
        treatment = {0: "unrooted", summary.get(Count.FAMILIES, result.num_loci): "rooted"}.get(rooted, mixed)
        sentences.append(f"The gene trees were treated as {treatment}.")
    if families := summary.get(Count.FAMILIES):
        sentences.append(
            f"These loci were cut from {count_of(families, 'gene family', 'gene families')} at their "
            "duplications (Zhang et al. 2020; Willson et al. 2022), and each family was resampled as a whole."
        )
    if pruned := summary.get(LeftOut.LONG_BRANCHES):
        sentences.append(f"We pruned {count_of(pruned, 'leaf', 'leaves')} on grossly long branches.")
    if Count.TREES_WITH_ERRORS in summary:
        sentences.append(
            "To allow for errors, we summed over the alternatives to their weak branches, weighted by "
            "support or length."
        )
    if collapsed := summary.get(Count.COLLAPSED):
        branches = count_of(collapsed, "branch", "branches")
        sentences.append(f"We collapsed {branches} of low support or no length in them.")
    if Count.SUBSAMPLE_SIZE in summary:
        repeats = summary.get(Count.SUBSAMPLES, 1)
        sentences.append(
            f"Each locus contributed {count_of(repeats, 'random subsample', 'random subsamples')} of up to "
            f"{summary[Count.SUBSAMPLE_SIZE]:,} haplotypes from each population."
        )
    if dissolved := summary.get(Count.DISSOLVED) or summary.get(Count.DISSOLVED_IN_PAIRS):
        clades = count_of(dissolved, "small clade", "small clades")
        sentences.append(f"To bound the cost of large polytomies, we dissolved {clades}.")
    return sentences


def _likelihood(result: Inference) -> list[str]:
    sentences = [
        "The likelihood was that of the gene tree topologies under the multispecies coalescent (Degnan and "
        "Salter 2005; Wu 2012), with any polytomy summed over its resolutions."
    ]
    sentences.append(
        f"It was estimated by importance sampling, with a standard error of {result.standard_error:.2g} log "
        "units for the final tree."
        if result.standard_error
        else "The final tree's likelihood was computed exactly."
    )
    if result.candidates:
        sentences.append(f"We maximised it over the branch lengths of {len(result.candidates)} given trees.")
    elif result.fixed_topology:
        sentences.append("We maximised it over the branch lengths of a given tree.")
    else:
        moves = " and" if result.root == "outgroup" else ", root moves and"
        sentences.append(
            "We maximised it over branch lengths and topologies, searching by nearest-neighbour "
            f"interchanges{moves} subtree regrafts."
        )
    if result.clock:
        sentences.append("All populations were kept equally far from the root.")
    for bound, word in zip(result.length_bounds, ("shorter", "longer"), strict=True):
        if bound is not None:
            sentences.append(f"No branch was allowed to be {word} than {bound:g}.")
    if result.outliers:
        sentences.append(
            f"We left out of the fit {count_of(len(result.outliers), 'locus', 'loci')} that contradicted far "
            "more of the firmest splits than their frequencies allow."
        )
    return sentences


def _frequencies(result: Inference) -> list[str]:
    power = result.summary.get(Count.WEIGHT_POWER, 0) / 100
    return [
        f"We estimated the history of {len(result.populations):,} {result.tip_nouns[1]} from allele "
        f"frequencies at {result.summary[Count.SNPS_USED]:,} SNPs with coalkit {VERSION} "
        f"(seed {result.seed}).",
        "We maximised a Wishart likelihood for the covariances that drift leaves among populations "
        "(Cavalli-Sforza and Edwards 1967), scaled to the variation among blocks of SNPs"
        + (", on given topologies." if result.fixed_topology else ", over topologies and lengths."),
        "Nearby SNPs with the same genotypes shared one SNP's weight"
        + (f", and weights fell with overall heterozygosity to the power {power:g}." if power else "."),
    ]


def _samples(result: Inference) -> list[str]:
    done = Counter(what for sample in result.samples for what in sample.done)
    listed = "; ".join(f"{what} ({count:,})" for what, count in done.items())
    sentences = [f"Checks of the genotypes led to these treatments of samples: {listed}."] if done else []
    return [*sentences, set_aside_sentence(result.set_aside)] if result.set_aside else sentences


def _network(result: Inference) -> str:
    if not result.admixture:
        return "We tested the gene trees for gene flow, and no admixture edge was clearly supported."
    edges = count_of(len(result.admixture), "admixture edge", "admixture edges")
    return (
        f"We then fitted a graph with {edges} under the network coalescent (Yu et al. 2012), by importance "
        "sampling, allowing for a share of noisy loci."
    )


def _gene_flow(result: Inference) -> list[str]:
    flow = result.gene_flow
    if flow is None:
        return []
    if result.evidence == "gene trees":
        return [_network(result)]
    if result.admixture and not flow.searches:
        return []
    if not result.admixture:
        return ["We looked for admixture edges in the allele frequencies, and none was clearly supported."]
    edges = count_of(len(result.admixture), "admixture edge", "admixture edges")
    return [
        f"We fitted {edges}"
        + (", adding each only if it raised the likelihood of held-out blocks." if flow.held_out else "."),
        f"Graphs were found by {flow.searches} independent runs of simulated annealing. Of those that the "
        "blocks could not separate, we report the one that differed least from the others.",
    ]


def _pairwise(result: Inference) -> list[str]:
    sentences = [
        "For each pair of populations we fitted the two branch lengths by maximum likelihood under the "
        "multispecies coalescent (Wu 2016), and built the tree from the pairs' distances by neighbour "
        "joining (Saitou and Nei 1987)."
    ]
    if sampled := result.summary.get(Count.SAMPLED_PAIRS):
        pairs = count_of(sampled, "pair", "pairs")
        sentences.append(f"For {pairs} the likelihood was estimated by importance sampling.")
    if result.root == "estimated":
        sentences.append("The root was placed from the pairs' two lengths.")
    return sentences


def _root(result: Inference) -> list[str]:
    if result.root == "unidentified":
        return ["The data could not place the root, so the tree is to be read as unrooted."]
    return ["The tree was rooted with an outgroup."] if result.root == "outgroup" else []


def _uncertainty(result: Inference) -> list[str]:
    unit = "relative" if result.lengths_are_relative else "in coalescent units of 2N generations"
    sentences = [f"Lengths are {unit}."]
    if result.length_correction is not None:
        sentences.append(
            "They were corrected for the bias of perfect phylogenies by simulation from the fitted tree, "
            f"which multiplied their total by {result.length_correction:.2f}."
        )
    units = "loci" if result.num_blocks == result.num_loci else f"{result.num_blocks:,} blocks of nearby loci"
    by_frequency, by_likelihood = result.evidence == "frequencies", result.method == "ml"
    units = f"{result.num_blocks:,} blocks of SNPs" if by_frequency else units
    claims: list[Branch | Admixture] = [*result.branches, *result.admixture]
    if parts := [each.support_parts for each in claims if each.support_parts]:
        flow = result.gene_flow
        if flow is not None and flow.resamples:
            how = f"{flow.resamples:,} resamples of the {units}, each searched afresh"
        else:
            how = f"{result.bootstrap:,} resamples of the {units}, " + (
                "by reweighting their log-likelihoods (RELL; Kishino et al. 1990)"
                if by_likelihood
                else "each with the pairs' lengths moved by one Newton step and joined afresh"
            )
        others = [
            words
            for name, words in _SUPPORT_PARTS.items()
            if any(vars(each)[name] is not None for each in parts)
        ]
        sentences.append(f"Support was the least of: {'; '.join([f'the share of {how}', *others])}.")
    if any(branch.interval[1] is not None for branch in result.branches):
        sentences.append(
            "The 95% intervals of lengths rest on the larger of two variances: the inverse information, and "
            f"a sandwich estimate over the {units}."
            if by_likelihood and not by_frequency
            else f"The 95% intervals of lengths rest on a sandwich estimate over the {units}."
        )
    if any(candidate.p_value is not None for candidate in result.candidates):
        sentences.append("The given trees were compared by the SH test (Shimodaira and Hasegawa 1999).")
    if result.misfit is not None:
        sentences.append(
            "We checked the fit by comparing the distance between each pair of populations in the data "
            "with that expected under the best plain tree, at a family-wise error rate of 5%."
        )
    return sentences
