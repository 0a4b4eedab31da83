"""Public files are read as their pipelines wrote them."""

import numpy as np
import pytest

from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.blocks import find_blocks
from tests.data.test_genotypes import counts, read


@pytest.mark.parametrize(
    ("pattern", "panel", "populations", "loci"),
    [
        ("loci/anopheles/loci_realign.txt", "Imap.txt", 6, 100),
        ("loci/frogs/frogs.txt", "frogs.Imap.txt", 4, 5),
        ("loci/gophers/*.nex", "species.tsv", 8, 7),
    ],
)
def test_files_of_bpp_and_starbeast(shared_data, pattern, panel, populations, loci):
    paths = sorted(shared_data.glob(pattern))
    genotypes = read(paths, populations=paths[0].with_name(panel))
    assert (len(genotypes.samples.populations), find_blocks(genotypes.store).num_contigs) == (
        populations,
        loci,
    )
    assert genotypes.account.counts[Count.SAMPLES_USED] == genotypes.account.counts[Count.SAMPLES_READ]


def test_the_jays_are_the_same_in_every_format(shared_data):
    def sorted_counts(name, **options):
        """Whatever the order of the SNPs and populations, and whichever allele is counted."""
        alt, copies = counts(read(folder / name, **options))
        return sorted(np.sort(np.minimum(alt, copies - alt) * 1000 + copies, axis=1).tolist())

    folder = shared_data / "snps" / "scrub_jays"
    panel = folder / "samples.sets"
    # Only the VCF says which chromosome is Z.
    expected = sorted_counts("jays.vcf.gz", populations=panel, all_contigs=True)
    assert len(expected) == 2725
    assert sorted_counts("jays.bed", populations=panel) == sorted_counts("jays.treemix.gz") == expected
    loci = read(
        folder / "concatenated.phy.gz", populations=panel, partitions=folder / "concatenated.partitions"
    )
    assert len(loci.samples.population_of) == 95 and find_blocks(loci.store).are_loci


def test_hapmaps_families_are_not_populations_and_its_sex_chromosomes_go(shared_data):
    genotypes = read(shared_data / "snps" / "hapmap3" / "hapmap3.fam")
    assert len(genotypes.samples.populations) == 957
    assert (len(genotypes.store), genotypes.account.counts[LeftOut.SEX_OR_ORGANELLE]) == (14266, 123)
