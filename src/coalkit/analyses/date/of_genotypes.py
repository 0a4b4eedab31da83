"""Genotypes or alignments as the input of `date`."""

from dataclasses import replace

from coalkit.analyses.date.sources import Request, Source, clade_supports, graph_of, has_doubtful_root
from coalkit.analyses.date.trust import least_trusted_in_genotypes
from coalkit.analyses.infer.facts import GenotypeFacts
from coalkit.analyses.infer.plan import make_plan
from coalkit.analyses.infer.running import run_plan
from coalkit.data.checks.pruning import lacks_close_snps
from coalkit.data.genotypes.callable import callable_in
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.genotypes.projection import count_spectra
from coalkit.data.spectra import PairSpectra


def source_of_genotypes(genotypes: Genotypes, request: Request) -> Source:
    run = request.start(genotypes.populations)
    facts = GenotypeFacts(genotypes, run)
    review, account = facts.review, facts.review.account.copy()
    # A refusal should not wait for the search.
    least = least_trusted_in_genotypes(review, account)
    supports, of_clades, root_is_open = {}, {}, False
    if request.settings.tree is not None:
        graph = request.given_graph(run)
    else:
        found, observed = run_plan(make_plan(facts, run), facts, run)
        if observed.review is not None and observed.review is not review:
            review, account = observed.review, observed.review.account.copy()
            least = least_trusted_in_genotypes(review, account)
        graph = graph_of(found)
        supports = {each.populations: each.support for each in found.admixture}
        of_clades = clade_supports(found)
        root_is_open = has_doubtful_root(found, run)
    sites, sites_source = _sites(genotypes, request)
    if is_thinned := _is_thinned(genotypes, sites):
        sites, sites_source = None, None
        account.warn(
            "The SNPs seem thinned, as to one a locus. Deep genealogies then count for too little, and no "
            "number of sites can give the scale. All the SNPs would give better dates."
        )

    def spectra(most_copies: int) -> PairSpectra:
        counted = count_spectra(review.snps, most_copies, request.workers)
        # A site with three bases has had two mutations.
        biallelic = len(genotypes.store) / (len(genotypes.store) + 2 * genotypes.multiallelic_sites)
        used = sites and counted.sites and sites * counted.sites * biallelic
        return replace(counted, least_minor_copies=least, sites=used)

    return Source(
        kind=genotypes.kind,
        run=run,
        account=account,
        spectra=spectra,
        graph=graph,
        root_is_open=root_is_open,
        pulse_supports=supports,
        clade_supports=of_clades,
        is_thinned=is_thinned,
        sites=sites,
        sites_source=sites_source,
        samples=review.samples,
        set_aside=review.set_aside,
    )


def _is_thinned(genotypes: Genotypes, sites: float | None) -> bool:
    if genotypes.blocks.are_loci and genotypes.blocks.num_contigs == len(genotypes.store):
        return True
    return bool(sites and lacks_close_snps(genotypes.store, sites))


def _sites(genotypes: Genotypes, request: Request) -> tuple[float | None, str | None]:
    if request.sequence_length is not None:
        return request.sequence_length, "--sequence-length"
    if request.options.callable is not None:
        return callable_in(request.options.callable, genotypes), "--callable"
    if genotypes.callable_sites is None:
        return None, None
    return genotypes.callable_sites, "the alignments" if genotypes.alignments else "the invariant records"
