"""Genotypes with the flaws that sequencing and calling leave in them, and the files that hold them."""

import gzip
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import coalkit
from harness.genotypes import Snps

CHROMOSOMES = 20
LOCUS_SPACING = 400_000
PAIRS = np.array(
    [list(each) for each in ("AG", "GA", "CT", "TC", "AC", "CA", "AT", "TA", "GC", "CG", "GT", "TG")]
)
PAIR_CHANCES = np.repeat([1 / 6, 1 / 24], [4, 8])


@dataclass(frozen=True, eq=False)
class Calls:
    populations: tuple[str, ...]
    population: np.ndarray
    """Of each sample."""
    place: np.ndarray
    """Each SNP's chromosome and position, shaped (SNPs, 2)."""
    bases: np.ndarray
    genotypes: np.ndarray
    """Copies of ALT in each diploid, or -1, shaped (SNPs, samples)."""
    reads: np.ndarray | None = None
    """Of each allele, shaped (SNPs, samples, 2)."""

    @classmethod
    def of(cls, snps, generator):
        """The loci are spread along chromosomes, and two thirds of the SNPs are transitions."""
        each = snps.contig.max() // CHROMOSOMES + 1
        place = np.column_stack(
            (snps.contig // each + 1, snps.contig % each * LOCUS_SPACING + snps.position + 1)
        )
        bases = PAIRS[generator.choice(len(PAIRS), len(place), p=PAIR_CHANCES)]
        genotypes = np.where((snps.alleles < 0).any(axis=2), -1, snps.alleles.sum(axis=2))
        return cls(snps.populations, snps.population, place, bases, genotypes)

    @property
    def samples(self):
        return [f"{self.populations[each]}_{number}" for number, each in enumerate(self.population)]

    def counts(self):
        """Of ALT and of all the called copies, shaped (SNPs, populations)."""
        member = self.population[:, None] == np.arange(len(self.populations))
        return self.genotypes.clip(0) @ member, 2 * (self.genotypes >= 0).astype(int) @ member

    write_counts = Snps.write_counts

    def columns(self, populations):
        return np.flatnonzero(np.isin(self.population, populations))

    def where(self, rows):
        reads = None if self.reads is None else self.reads[rows]
        return replace(
            self, place=self.place[rows], bases=self.bases[rows], genotypes=self.genotypes[rows], reads=reads
        )

    def with_sites(self, genotypes, generator, bases=None, near=None):
        """New SNPs, beside these rows or beside any."""
        near = generator.integers(len(self.place), size=len(genotypes)) if near is None else near
        place = np.vstack(
            (self.place, self.place[near] + np.outer(generator.integers(10_000, 40_000, len(near)), [0, 1]))
        )
        bases = PAIRS[generator.choice(len(PAIRS), len(near), p=PAIR_CHANCES)] if bases is None else bases
        joined = replace(
            self,
            place=place,
            bases=np.vstack((self.bases, bases)),
            genotypes=np.vstack((self.genotypes, genotypes)),
        )
        return joined.where(np.unique(place, axis=0, return_index=True)[1])

    def write(self, folder, field="AD"):
        """Return a VCF and its panel. Reads are written as AD or as PL."""
        cells = np.array(["0/0", "0/1", "1/1", "./."], dtype=object)[self.genotypes]
        if self.reads is not None:
            values = self.reads if field == "AD" else np.rint(-10 * np.log10(self.likelihoods()).clip(-25.5))
            rows = values.reshape(-1, values.shape[2]).astype(int)
            keys, which = np.unique(np.ravel_multi_index(rows.T, rows.max(axis=0) + 1), return_inverse=True)
            distinct = np.transpose(np.unravel_index(keys, rows.max(axis=0) + 1))
            cells += np.array([":" + ",".join(map(str, each)) for each in distinct], dtype=object)[
                which.reshape(cells.shape)
            ]
        keys = "GT" if self.reads is None else f"GT:{field}"
        lines = [
            "##fileformat=VCFv4.2",
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            *[f'##FORMAT=<ID={field},Number=.,Type=Integer,Description="Reads">'] * (self.reads is not None),
            "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *self.samples]),
            *(
                f"chr{place[0]}\t{place[1]}\t.\t{bases[0]}\t{bases[1]}\t.\t.\t.\t{keys}\t" + "\t".join(row)
                for place, bases, row in zip(
                    self.place.tolist(), self.bases.tolist(), cells.tolist(), strict=True
                )
            ),
        ]
        (folder / "calls.vcf").write_text("\n".join(lines) + "\n")
        return folder / "calls.vcf", self.write_panel(folder)

    def write_panel(self, folder):
        rows = zip(self.samples, self.population, strict=True)
        (folder / "panel.txt").write_text(
            "".join(f"{name}\t{self.populations[each]}\n" for name, each in rows)
        )
        return folder / "panel.txt"

    def likelihoods(self, error=0.002):
        """Of the three genotypes, over the best one's."""
        seen = np.array([error, 0.5, 1 - error])
        logs = self.reads[:, :, :1] * np.log(1 - seen) + self.reads[:, :, 1:] * np.log(seen)
        return np.exp(logs - logs.max(axis=2, keepdims=True)).clip(1e-300)

    def write_beagle(self, folder):
        likelihoods = self.likelihoods()
        likelihoods = (likelihoods / likelihoods.sum(axis=2, keepdims=True)).reshape(len(self.place), -1)
        row = "\t".join(["%.6f"] * likelihoods.shape[1])
        lines = ["\t".join(["marker", "allele1", "allele2", *np.repeat(self.samples, 3)])] + [
            f"chr{place[0]}_{place[1]}\t{'ACGT'.index(bases[0])}\t{'ACGT'.index(bases[1])}\t"
            + row % tuple(values)
            for place, bases, values in zip(self.place, self.bases, likelihoods.tolist(), strict=True)
        ]
        (folder / "calls.beagle.gz").write_bytes(gzip.compress("\n".join([*lines, ""]).encode(), 1))
        return folder / "calls.beagle.gz", self.write_panel(folder)

    def write_sync(self, folder):
        counts = np.zeros((*self.genotypes.shape, 6), dtype=int)
        for allele in (0, 1):
            counts[np.arange(len(counts)), :, list(map("ATCG".index, self.bases[:, allele]))] = self.reads[
                :, :, allele
            ]
        return _write_sync(folder, self.place, self.bases[:, 0], counts), self.write_panel(folder)

    def run(self, function, write=write, pool_sizes=None, **settings):
        """Through a file, as a user would."""
        with tempfile.TemporaryDirectory() as folder:
            calls, panel = write(self, Path(folder))
            options = coalkit.InputOptions(populations=panel, pool_sizes=pool_sizes)
            return function(calls, options=options, threads=1, **settings)


def _write_sync(folder, places, references, counts):
    lines = (
        f"chr{place[0]}\t{place[1]}\t{reference}\t" + "\t".join(":".join(map(str, each)) for each in row)
        for place, reference, row in zip(places.tolist(), references, counts.tolist(), strict=True)
    )
    (folder / "pools.sync").write_text("\n".join([*lines, ""]))
    return folder / "pools.sync"


def write_pooled_sites(calls, folder, depth, generator, error=0.002, spacing=30):
    """A sync file as a pileup gives it, with one SNP in `spacing` sites and errors toward every base."""
    alt, copies = calls.counts()
    share = np.zeros((len(alt) * spacing, alt.shape[1], 4))
    share[::spacing, :, 1] = alt / copies
    share[:, :, 0] = 1 - share[:, :, 1]
    counts = generator.poisson(depth * (share * (1 - error) + (1 - share) * error / 3))
    places = np.repeat(calls.place * [1, spacing], spacing, axis=0)
    places[:, 1] += np.arange(len(places)) % spacing
    return _write_sync(folder, places, "A" * len(places), np.pad(counts, ((0, 0), (0, 0), (0, 2))))


def _sequenced(share, depth, error, generator):
    total = generator.poisson(depth, share.shape)
    alt = generator.binomial(total, share + error * (1 - 2 * share))
    return np.stack((total - alt, alt), axis=2)


def with_reads(calls, populations, depth, generator, error=0.002, others=15, prior=(0.8, 0.15, 0.05)):
    """Genotypes are called from the reads, by default under a prior that favours REF."""
    depths = np.full(len(calls.population), float(others))
    depths[calls.columns(populations)] = depth
    read = replace(calls, reads=_sequenced(calls.genotypes / 2, depths, error, generator))
    called = (read.likelihoods(error) * prior).argmax(axis=2)
    return replace(read, genotypes=np.where(read.reads.any(axis=2), called, -1))


def low_depth(calls, populations, strength, generator):
    read = with_reads(calls, populations, 4 - 3 * strength, generator, generator.uniform(0.001, 0.006))
    return read.where((read.genotypes > 0).any(axis=1))


def low_depth_without_reads(calls, populations, strength, generator):
    return replace(low_depth(calls, populations, strength, generator), reads=None)


def likeliest_calls_without_reads(calls, populations, strength, generator):
    read = with_reads(calls, populations, 4 - 3 * strength, generator, prior=(1, 1, 1))
    return replace(read.where((read.genotypes > 0).any(axis=1)), reads=None)


def zero_depth_as_ref(calls, populations, strength, generator):
    is_lost = np.zeros(calls.genotypes.shape, dtype=bool)
    is_lost[:, calls.columns(populations)] = True
    is_lost &= generator.random(is_lost.shape) < 0.05 + 0.3 * strength
    reads = 8 * np.stack((2 - calls.genotypes, calls.genotypes), axis=2) * ~is_lost[:, :, None]
    return replace(calls, genotypes=calls.genotypes * ~is_lost, reads=reads)


def damage(calls, populations, strength, generator):
    """Pseudo-haploid calls, in which C reads as T and G as A, also at sites that do not vary."""
    columns, rate = calls.columns(populations), 0.002 + 0.03 * strength
    count = len(calls.place)
    calls = calls.with_sites(
        np.zeros((count, len(calls.population)), int), generator, PAIRS[generator.choice([1, 2], count)]
    )
    drawn = generator.random((len(calls.place), len(columns))) < calls.genotypes[:, columns] / 2
    pair, is_hit = np.char.add(*calls.bases.T)[:, None], generator.random(drawn.shape) < rate
    drawn = (drawn | is_hit & np.isin(pair, ["CT", "GA"])) & ~(is_hit & np.isin(pair, ["TC", "AG"]))
    genotypes = calls.genotypes.copy()
    genotypes[:, columns] = np.where(generator.random(drawn.shape) < 0.2, -1, 2 * drawn)
    return replace(calls, genotypes=genotypes).where((genotypes > 0).any(axis=1))


def paralogues(calls, populations, strength, generator):
    near = np.repeat(
        generator.integers(len(calls.place), size=int(len(calls.place) * (0.001 + 0.01 * strength))), 10
    )
    shape = len(near), len(calls.population)
    return calls.with_sites(generator.choice(3, shape, p=[0.04, 0.94, 0.02]), generator, near=near)


def hybrid_sample(calls, populations, strength, generator):
    """Tracts of 4 Mb have one copy from the other population."""
    hybrid, donor = (calls.columns([each])[0] for each in populations)
    tract = np.unique(calls.place // [1, 4_000_000], axis=0, return_inverse=True)[1].ravel()
    rows = np.flatnonzero((generator.random(tract.max() + 1) < 0.3 + 0.7 * strength)[tract])
    genotypes = calls.genotypes.copy()
    genotypes[rows, hybrid] = generator.binomial(1, calls.genotypes[rows][:, [hybrid, donor]] / 2).sum(axis=1)
    # The donor is not in the study, or it would be a relative.
    kept = np.arange(len(calls.population)) != donor
    return replace(calls, genotypes=genotypes[:, kept], population=calls.population[kept])


def inversion(calls, populations, strength, generator):
    """Two old arrangements of one chromosome, of which the rarer is common in these populations."""
    chance = np.where(np.isin(calls.population, populations), 0.8, 0.05)
    rows = np.flatnonzero(calls.place[:, 0] == generator.integers(1, CHROMOSOMES + 1))
    near = generator.choice(rows, int(len(rows) * (0.2 + 2 * strength)))
    return calls.with_sites(np.tile(generator.binomial(2, chance), (len(near), 1)), generator, near=near)


def shared_false_snps(calls, populations, strength, generator):
    count = int(len(calls.place) * (0.005 + 0.035 * strength))
    is_seen = generator.random((count, len(calls.population))) < generator.uniform(0.3, 0.8)
    return calls.with_sites((is_seen & np.isin(calls.population, populations)).astype(int), generator)


def on_array(calls, populations, strength, generator):
    """The SNPs at which either of two samples of one population is heterozygous."""
    return calls.where((calls.genotypes[:, calls.columns(populations[:1])[:2]] == 1).any(axis=1))


def pooled(calls, depth, generator, error=0.001):
    """One pool for each population. Return it with their sizes."""
    member = calls.population[:, None] == np.arange(len(calls.populations))
    reads = _sequenced(calls.genotypes @ member / (2 * member.sum(axis=0)), depth, error, generator)
    genotypes = (reads[:, :, 1] > 0).astype(int) + (reads[:, :, 0] == 0)
    pools = replace(calls, population=np.arange(member.shape[1]), genotypes=genotypes, reads=reads)
    return pools, dict(zip(pools.samples, (2 * member.sum(axis=0)).tolist(), strict=True))


FLAWS = {
    "low depth": low_depth,
    "low depth, calls alone": likeliest_calls_without_reads,
    "low depth, calls alone, which favour REF": low_depth_without_reads,
    "no reads called as REF": zero_depth_as_ref,
    "damage": damage,
    "collapsed paralogues": paralogues,
    "a hybrid sample": hybrid_sample,
    "an inversion": inversion,
    "shared false SNPs": shared_false_snps,
    "an array": on_array,
}
