"""Random histories in generations, whose sizes may change and whose populations may exchange migrants."""

from dataclasses import dataclass

import demes
import msprime
import numpy as np

from harness.genotypes import Snps

SIZE = 10_000
MUTATION_RATE = 1.25e-8
LOCUS_LENGTH = 5000
CHANGES = ("none", "growth", "decline", "step", "founder event", "bottleneck")


@dataclass(frozen=True)
class DatedTruth:
    model: demes.Graph
    tips: tuple[str, ...]
    newick: str
    """Extended, if there is a pulse."""
    ages: dict
    """Of the splits, under the sets of tips below them."""
    migrating: frozenset = frozenset()
    pulse: tuple | None = None
    """Its source, destination, age and proportion."""


def _epochs(start, end, size, change, generator):
    """Each change is by a factor of 2 to 20, in either direction for a step."""
    factor, span = np.exp(generator.uniform(np.log(2), np.log(20))), min(start - end, 4 * SIZE)
    onset = end + span * generator.uniform(0.1, 0.9)
    if change in ("growth", "decline"):
        last = size * factor if change == "growth" else size / np.sqrt(factor)
        return [(onset, size, size), (end, size, last)]
    if change == "step":
        last = size * factor ** generator.choice([-0.5, 0.5])
        return [(onset, size, size), (end, last, last)]
    if change == "bottleneck" or (change == "founder event" and np.isfinite(start)):
        first = start if change == "founder event" else onset
        low = size / np.sqrt(2 * factor)
        during = [(first - 0.15 * (first - end), low, low), (end, size, size)]
        return during if first == start else [(first, size, size), *during]
    return [(end, size, size)]


def random_truth(num_populations, seed, changing=False, migration=False, pulse=False, depth=1):
    """The root is 0.1 to 1 times `depth` old, in coalescent units. Migration is between two sister tips, and
    so many lineages cross that 0.1 to 1 do in all. A pulse of 10% to 40% goes between two tips that are not
    sisters."""
    generator = np.random.default_rng([seed, 24])
    tips = tuple(f"P{number + 1}" for number in range(num_populations))
    height = depth * 2 * SIZE * np.exp(generator.uniform(np.log(0.1), 0))
    times = height * np.append(np.sort(generator.uniform(0.12, 0.9, num_populations - 2)), 1)
    live, below, ends, parent = list(tips), {tip: {tip} for tip in tips}, dict.fromkeys(tips, 0.0), {}
    for number, time in enumerate(times.tolist()):
        name, children = f"N{number}", [live.pop(generator.integers(len(live))) for _ in range(2)]
        parent |= dict.fromkeys(children, name)
        below[name], ends[name] = below[children[0]] | below[children[1]], time
        live.append(name)
    builder = demes.Builder(time_units="generations")
    for name in reversed(ends):
        start = ends[parent[name]] if name in parent else np.inf
        change = generator.choice(CHANGES) if changing else "none"
        epochs = _epochs(start, ends[name], SIZE * np.exp(generator.normal(0, 0.5)), change, generator)
        keys = "end_time", "start_size", "end_size"
        builder.add_deme(
            name,
            ancestors=[parent[name]] if name in parent else [],
            epochs=[dict(zip(keys, map(float, each), strict=True)) for each in epochs],
        )
    sisters, event = sorted(below["N0"]) if migration else [], None
    total = np.exp(generator.uniform(np.log(0.1), 0))
    for source, dest in zip(sisters, sisters[::-1], strict=True):
        builder.add_migration(source=source, dest=dest, rate=total * generator.uniform(0.5, 1.5) / times[0])
    if pulse:
        pairs = [(one, other) for one in tips for other in tips if parent[one] != parent[other]]
        source, dest = pairs[generator.integers(len(pairs))]
        time = min(ends[parent[source]], ends[parent[dest]]) * generator.uniform(0.1, 0.8)
        event = source, dest, float(time), float(generator.uniform(0.1, 0.4))
        builder.add_pulse(sources=[source], dest=dest, time=event[2], proportions=[event[3]])
    ages = {frozenset(below[name]): age for name, age in ends.items() if age}
    return DatedTruth(
        builder.resolve(), tips, _newick(live[0], parent, event), ages, frozenset(sisters), event
    )


def _newick(root, parent, pulse):
    def text(name):
        children = [each for each, above in parent.items() if above == name]
        own = f"({','.join(map(text, children))})" if children else name
        if pulse and name in pulse[:2]:
            return f"({own},#H1:::0.25)" if name == pulse[0] else f"({own})#H1:::0.75"
        return own

    return text(root) + ";"


def simulate_snps(truth, copies, num_snps, seed, samples=None):
    """From loci that do not recombine. Return the SNPs, and the number of sites."""
    generator, demography = np.random.default_rng([seed, 25]), msprime.Demography.from_demes(truth.model)
    samples = samples or dict.fromkeys(truth.tips, copies // 2)
    loci, count = [], 0
    for tree in msprime.sim_ancestry(
        samples, demography=demography, num_replicates=10**9, random_seed=seed + 1
    ):
        loci.append(_mutate(tree, generator))
        if (count := count + len(loci[-1])) >= num_snps:
            break
    contig = np.repeat(np.arange(len(loci)), list(map(len, loci)))
    position = np.concatenate(
        [np.sort(generator.choice(LOCUS_LENGTH, len(each), replace=False)) for each in loci]
    )
    alleles = np.concatenate(loci).reshape(count, -1, 2)
    return Snps(truth.tips, contig, position, alleles, LOCUS_LENGTH), len(loci) * LOCUS_LENGTH


def _mutate(sequence, generator):
    """Every mutation is at a new site. The result is shaped (SNPs, copies)."""
    child, parent, times = sequence.edges_child, sequence.edges_parent, sequence.nodes_time
    below = np.eye(sequence.num_nodes, sequence.num_samples, dtype=np.int8)
    for lower, upper in zip(child.tolist(), parent.tolist(), strict=True):
        below[upper] += below[lower]
    hits = generator.poisson(MUTATION_RATE * LOCUS_LENGTH * (times[parent] - times[child]))
    return below[generator.permutation(np.repeat(child, hits))]


def simulate_loci(truth, copies, num_loci, length, rate, seed):
    """Alignments under Jukes and Cantor's model, each a dict of sequences with names such as P1_0."""
    generator, loci = np.random.default_rng([seed, 26]), []
    names = [f"{tip}_{number}" for tip in truth.tips for number in range(copies)]
    for tree in msprime.sim_ancestry(
        dict.fromkeys(truth.tips, copies // 2),
        demography=msprime.Demography.from_demes(truth.model),
        sequence_length=length,
        num_replicates=num_loci,
        random_seed=seed + 1,
    ):
        mutated = msprime.sim_mutations(tree, rate=rate, random_seed=generator.integers(1, 2**31))
        reference = "".join(generator.choice(list("ACGT"), length))
        loci.append(dict(zip(names, mutated.alignments(reference_sequence=reference), strict=True)))
    return loci


def write_loci(loci, folder):
    """In BPP's layout. Return the file and its panel."""
    blocks = (
        f"{len(locus)} {len(next(iter(locus.values())))}\n\n"
        + "".join(f"^{name}  {row}\n" for name, row in locus.items())
        for locus in loci
    )
    (folder / "loci.phy").write_text("\n".join(blocks))
    (folder / "panel.txt").write_text("".join(f"{name} {name.rpartition('_')[0]}\n" for name in loci[0]))
    return folder / "loci.phy", folder / "panel.txt"
