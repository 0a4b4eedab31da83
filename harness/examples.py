"""Simulates the studies of the guide into examples/.

python -m harness.examples
"""

import gzip
import tempfile
from dataclasses import replace
from pathlib import Path

import msprime
import numpy as np

from coalkit import format_newick
from harness import alignments, flaws
from harness.species import alignments_of, simulate_species

FOLDER = Path(__file__).parents[1] / "examples"
MUTATION_RATE = 1.25e-8
SPECIES = ("alba", "rubra", "minor", "major", "montana", "palustris", "gracilis")


def save(name, lines):
    content = "".join(f"{line}\n" for line in lines).encode()
    (FOLDER / name).write_bytes(gzip.compress(content, mtime=0) if name.endswith(".gz") else content)


def history(sizes, splits):
    """A split has its age in generations, and its two populations. Their ancestor joins their names."""
    demography = msprime.Demography()
    for name, size in sizes.items():
        demography.add_population(name=name, initial_size=size)
    for age, *derived in splits:
        demography.add_population(name="_".join(derived), initial_size=10_000)
        demography.add_population_split(age, derived=derived, ancestral="_".join(derived))
    return demography


def calls_of(demography, samples, places, **locus):
    """`places` has the chromosome and the start of each locus."""
    demography.sort_events()
    generator, sites, bases, genotypes = np.random.default_rng(1), [], [], []
    loci = msprime.sim_ancestry(
        samples, demography=demography, num_replicates=len(places), random_seed=1, **locus
    )
    for seed, ((chromosome, start), ancestry) in enumerate(zip(places, loci, strict=True), 1):
        for each in msprime.sim_mutations(
            ancestry, MUTATION_RATE, model="binary", random_seed=seed
        ).variants():
            sites.append((chromosome, start + int(each.site.position) + 1))
            bases.append(flaws.PAIRS[generator.choice(len(flaws.PAIRS), p=flaws.PAIR_CHANCES)])
            genotypes.append(each.genotypes.reshape(-1, 2).sum(axis=1))
    population = np.repeat(np.arange(len(samples)), [each.num_samples for each in samples])
    names = tuple(each.population for each in samples)
    return flaws.Calls(names, population, np.array(sites), np.array(bases), np.array(genotypes))


def ancient():
    """A generation is 25 years."""
    years = {
        "Forager": 8000,
        "Farmer": 7000,
        "Herder": 5000,
        "Bronze": 4000,
        "Coast": 0,
        "Plain": 0,
        "Far": 0,
    }
    demography = history(
        dict.fromkeys(years, 3000),
        [
            (900, "Farmer", "Coast"),
            (1000, "Herder", "Plain"),
            (1800, "Forager", "Herder_Plain"),
            (2800, "Farmer_Coast", "Forager_Herder_Plain"),
            (6000, "Far", "Farmer_Coast_Forager_Herder_Plain"),
        ],
    )
    demography.add_admixture(300, derived="Bronze", ancestral=["Herder", "Farmer"], proportions=[0.65, 0.35])
    samples = [msprime.SampleSet(6, name, age / 25) for name, age in years.items()]
    places = [(locus // 150 + 1, locus % 150 * 400_000) for locus in range(3000)]
    calls = calls_of(demography, samples, places, sequence_length=3000)
    calls = flaws.damage(calls, range(4), 0.5, np.random.default_rng(1))
    members = zip(calls.samples, calls.population, strict=True)
    sites = enumerate(zip(calls.place.tolist(), calls.bases.tolist(), strict=True))
    save("ancient.ind", (f"{name} U {calls.populations[each]}" for name, each in members))
    save(
        "ancient.snp.gz", (f"s{row} {contig} 0 {at} {ref} {alt}" for row, ((contig, at), (ref, alt)) in sites)
    )
    save("ancient.geno.gz", map("".join, np.array(list("2109"))[calls.genotypes].tolist()))
    save("ancient.ages", ["population\tage", *(f"{name}\t{age}" for name, age in years.items() if age)])


def genomes():
    """A generation is 10 years."""
    demography = history(
        {"Upland": 5000, "Lowland": 20_000, "Lake": 10_000, "Far": 10_000},
        [
            (3000, "Upland", "Lowland"),
            (8000, "Lake", "Upland_Lowland"),
            (20_000, "Far", "Lake_Upland_Lowland"),
        ],
    )
    samples = [msprime.SampleSet(5, name) for name in ("Upland", "Lowland", "Lake", "Far")]
    places = [(chromosome, 0) for chromosome in range(1, 11)]
    calls = calls_of(demography, samples, places, sequence_length=1e6, recombination_rate=1e-8)
    with tempfile.TemporaryDirectory() as folder:
        vcf, panel = calls.write(Path(folder))
        save("genomes.vcf.gz", vcf.read_text().splitlines())
        save("genomes.panel", panel.read_text().splitlines())
    save("genomes.bed", (f"chr{chromosome}\t0\t1000000" for chromosome, _ in places))


def capture():
    study, lines = simulate_species(len(SPECIES) + 1, 6, 80, 4, rate_spread=0.1), []
    names = {f"P{number}": f"Planta_{name}" for number, name in enumerate(SPECIES, 1)} | {"O": "Herba_vera"}
    for locus in alignments_of(study.gene_trees, 700, 4):
        lines += [f"{len(locus)} 700", *(f"{names[leaf[:-2]]}  {row}" for leaf, row in sorted(locus.items()))]
    save("capture.phy.gz", lines)
    return replace(study.dated, label=tuple(names.get(each, "") for each in study.dated.label))


def virus():
    """It is sampled over twelve years, at a rate of 0.002, from a population whose size times its generation
    is 10 years."""
    generator = np.random.default_rng(3)
    ages = np.append(0, generator.uniform(0, 12, 49)).round(2)
    alignment = alignments.simulate(generator, len(ages), 1200, 10, kappa=5, ages=ages, rate=0.002).alignment
    rows = enumerate(zip(ages, alignment.letters, strict=True), 1)
    save(
        "virus.fasta.gz",
        (f">v{number}_{2020 - age:.2f}\n{row.tobytes().decode()}" for number, (age, row) in rows),
    )


if __name__ == "__main__":
    ancient()
    genomes()
    save("capture_tree.tre", [format_newick(capture())])
    virus()
