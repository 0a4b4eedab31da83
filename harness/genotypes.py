"""Simulated histories whose branches differ in size, and genotypes from them as users would hold them."""

import gzip
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msprime
import numpy as np

import coalkit
from coalkit import Tree
from coalkit.analyses.simulate.haplotypes import mutate
from coalkit.models.population_graph import build_graph
from harness.simulated import random_tree

SIZE_SPREAD = 0.5
"""The standard deviation of the logarithm of a branch's size."""
LOCUS_BASES = 10_000
CHROMOSOME_BASES = 5_000_000
HUMAN_THETA = 5e-4
HUMAN_RHO = 4e-4


class Pulse(NamedTuple):
    """At `age`, a share of the branch `target` came from the branch `source`."""

    age: float
    target: int
    source: int
    share: float


@dataclass(frozen=True, eq=False)
class History:
    ages: Tree
    """Its lengths are times, in coalescent units of the ancestral population."""
    size: np.ndarray
    pulses: tuple[Pulse, ...] = ()

    @property
    def tree(self):
        return Tree(self.ages.parent, self.ages.length / self.size, self.ages.label)

    @property
    def populations(self):
        return self.ages.leaf_names()

    def node_ages(self):
        age = np.zeros(len(self.size))
        for node, parent in enumerate(self.ages.parent[:-1]):
            age[parent] = age[node] + self.ages.length[node]
        return age

    def graph(self):
        parent, age, size = self.ages.parent.tolist(), self.node_ages().tolist(), self.size.tolist()
        second, share, top = [-1] * len(parent), [0.0] * len(parent), list(range(len(parent)))
        for pulse in sorted(self.pulses):
            for branch in (pulse.source, pulse.target):
                parent.append(parent[top[branch]])
                parent[top[branch]] = len(parent) - 1
                top[branch] = len(parent) - 1
                age.append(pulse.age)
                size.append(size[branch])
            second += [-1, len(parent) - 2]
            share += [0.0, pulse.share]
        length = (np.array(age)[parent] - age) / size
        return build_graph(np.array(parent), np.array(second), length, 0 * length, np.array(share))

    def demography(self):
        demography, age = msprime.Demography.isolated_model(self.size), self.node_ages()
        for node, parent in enumerate(self.ages.parent[:-1].tolist()):
            demography.add_mass_migration(age[parent], source=node, dest=parent, proportion=1)
        for pulse in self.pulses:
            demography.add_mass_migration(
                pulse.age, source=pulse.target, dest=pulse.source, proportion=pulse.share
            )
        demography.sort_events()
        return demography

    def genealogies(self, haplotypes, number, seed, rho=0):
        return msprime.sim_ancestry(
            dict.fromkeys(range(len(self.populations)), haplotypes),
            demography=self.demography(),
            ploidy=1,
            sequence_length=1,
            discrete_genome=False,
            recombination_rate=rho / 2,
            num_replicates=number,
            random_seed=seed + 1,
            record_provenance=False,
        )


def with_pulses(history, number, seed):
    """Add an outgroup, and pulses of 15 to 45% that data can identify, between branches that live
    together."""
    generator, size = np.random.default_rng([seed, 4]), len(history.populations)
    age, parent = history.node_ages(), history.ages.parent
    height, root = age[-1], 2 * size
    # The outgroup becomes the last tip, so inner nodes move up by one.
    ages = Tree(
        np.concatenate((parent[:size] + 1, [root], parent[size:-1] + 1, [root, -1])),
        np.concatenate(
            (history.ages.length[:size], [1.3 * height], history.ages.length[size:-1], [0.3 * height, np.nan])
        ),
        (*history.populations, "O", *[""] * size),
    )
    history = History(ages, np.append(np.insert(history.size, size, 1), 1))
    age = history.node_ages()
    while len(history.pulses) < number:
        when = generator.uniform(0, 0.7 * height)
        alive = [node for node in range(root) if age[node] < when < age[ages.parent[node]] and node != size]
        target, source = generator.choice(alive, 2, replace=False).tolist()
        pulse = Pulse(when, target, source, generator.uniform(0.15, 0.45))
        larger = replace(history, pulses=(*history.pulses, pulse))
        history = history if _has_short_cycle(larger.graph()) else larger
    return history


def _has_short_cycle(graph):
    def are_joined(one, other):
        return one == other or other in (graph.parent[one], graph.second[one])

    pairs = [(graph.parent[node], graph.second[node]) for node in graph.admixed]
    return any(are_joined(one, other) or are_joined(other, one) for one, other in pairs)


def random_history(populations, height, seed):
    size = np.exp(np.random.default_rng([seed, 1]).normal(0, SIZE_SPREAD, 2 * populations - 1))
    return History(random_tree(populations, height, seed), np.append(size[:-1], 1))


@dataclass(frozen=True, eq=False)
class Snps:
    populations: tuple[str, ...]
    contig: np.ndarray
    position: np.ndarray
    alleles: np.ndarray
    """By SNP, diploid sample and copy: 0, 1, or -1 if missing. Each population has as many samples."""
    contig_length: int

    @classmethod
    def of_loci(cls, loci, populations):
        sizes = [len(locus.alleles) for locus in loci]
        alleles = np.concatenate([locus.alleles for locus in loci])
        alleles = alleles.reshape(len(alleles), -1, 2 - len(loci[0].population) // len(populations) % 2)
        position = np.concatenate([np.arange(size) for size in sizes])
        return cls(tuple(populations), np.repeat(np.arange(len(loci)), sizes), position, alleles, LOCUS_BASES)

    def infer(self, phased=False, **settings):
        """Through a file, as a user would."""
        with tempfile.TemporaryDirectory() as folder:
            calls, panel = self.write(Path(folder), phased)
            return coalkit.infer(calls, populations=panel, **{"seed": 1, "threads": 1, **settings})

    @property
    def population(self):
        return np.arange(self.alleles.shape[1]) * len(self.populations) // self.alleles.shape[1]

    @property
    def samples(self):
        each = self.alleles.shape[1] // len(self.populations)
        return [f"{name}s{number + 1}" for name in self.populations for number in range(each)]

    def counts(self):
        """The derived and the called copies, by SNP and population."""
        alleles = self.alleles.reshape(len(self.alleles), len(self.populations), -1)
        return (alleles == 1).sum(axis=2), (alleles >= 0).sum(axis=2)

    def where(self, kept):
        return replace(
            self, contig=self.contig[kept], position=self.position[kept], alleles=self.alleles[kept]
        )

    def common(self, least=0.05):
        frequency = np.divide(*(each.sum(axis=1) for each in self.counts()))
        return self.where(np.minimum(frequency, 1 - frequency) >= least)

    def on_array(self, population=0):
        """Those that are heterozygous in either of two samples of one population."""
        panel = self.alleles[:, self.population == population][:, :2]
        return self.where((panel[:, :, 0] != panel[:, :, 1]).any(axis=1))

    def with_missing(self, share, seed):
        """Populations lose from half to one and a half times this share of their calls."""
        generator = np.random.default_rng([seed, 2])
        chance = share * generator.permutation(np.linspace(0.5, 1.5, len(self.populations)))[self.population]
        lost = generator.random(self.alleles.shape[:2]) < chance
        return replace(self, alleles=np.where(lost[:, :, None], np.int8(-1), self.alleles))

    def write(self, folder, phased=True):
        """Return the paths of a VCF and its panel."""
        text = np.tile(np.frombuffer(b"\t0|0" if phased else b"\t0/0", np.uint8), self.alleles.shape[:2])
        alleles = (self.alleles if phased else np.sort(self.alleles, axis=2)).reshape(len(text), -1)
        text[:, 1::2] = np.frombuffer(b"01.", np.uint8)[alleles]
        lines = [
            "##fileformat=VCFv4.2",
            *(f"##contig=<ID=c{contig},length={self.contig_length}>" for contig in np.unique(self.contig)),
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *self.samples]),
            *(
                f"c{contig}\t{position + 1}\t.\tA\tG\t.\tPASS\t.\tGT{calls.tobytes().decode()}"
                for contig, position, calls in zip(self.contig, self.position, text, strict=True)
            ),
        ]
        (folder / "calls.vcf").write_text("\n".join(lines) + "\n")
        rows = zip(self.samples, self.population, strict=True)
        (folder / "panel.txt").write_text(
            "".join(f"{name}\t{self.populations[each]}\n" for name, each in rows)
        )
        return folder / "calls.vcf", folder / "panel.txt"

    def write_counts(self, path):
        """In TreeMix's format."""
        derived, called = self.counts()
        rows = (
            " ".join(map("{},{}".format, *row))
            for row in zip(derived.tolist(), (called - derived).tolist(), strict=True)
        )
        path.write_bytes(gzip.compress("\n".join([" ".join(self.populations), *rows, ""]).encode(), 1))
        return path


def _snps(history, genealogies, theta, bases, seed, most_each=None):
    generator, parts = np.random.default_rng([seed, 3]), []
    for contig, genealogy in enumerate(genealogies):
        places, alleles = mutate(genealogy, theta, generator)
        position, rows = np.unique((places * bases).astype(int), return_index=True)
        chosen = np.sort(generator.permutation(len(rows))[:most_each])
        parts.append((np.full(len(chosen), contig), position[chosen], alleles[rows[chosen]]))
    contig, position, alleles = map(np.concatenate, zip(*parts, strict=True))
    return Snps(tuple(history.populations), contig, position, alleles.reshape(len(alleles), -1, 2), bases)


def linked_snps(history, haplotypes, loci, theta, seed):
    """All SNPs of loci without recombination."""
    return _snps(history, history.genealogies(haplotypes, loci, seed), theta, LOCUS_BASES, seed)


def unlinked_snps(history, haplotypes, loci, seed):
    """One SNP of each short locus that has any, as from RAD-seq."""
    return _snps(history, history.genealogies(haplotypes, loci, seed), 0.3, 100, seed, most_each=1)


def genome_snps(history, haplotypes, megabases, seed):
    """Chromosomes with human rates of mutation and recombination."""
    number = round(megabases * 1e6 / CHROMOSOME_BASES)
    genealogies = history.genealogies(haplotypes, number, seed, HUMAN_RHO * CHROMOSOME_BASES)
    return _snps(history, genealogies, HUMAN_THETA * CHROMOSOME_BASES, CHROMOSOME_BASES, seed)
