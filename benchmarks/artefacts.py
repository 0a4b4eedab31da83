"""False claims and lost pulses under flawed calls, and f-statistics from reads, beside their targets.

python -m benchmarks.artefacts claims|sound|reads|pileups|splits|depths|speed [--replicates N]
"""

import functools
import itertools
import logging
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from Bio import bgzf

import coalkit
from harness import flaws
from harness.flaws import Calls
from harness.genotypes import linked_snps, random_history, unlinked_snps, with_pulses
from harness.peers import run, treemix_tree
from harness.simulated import clade_lengths, print_header, print_row, sure_clades, wrong_splits

SURE = 0.95
PULSE = 0.2
MEASURED = """
from pathlib import Path
from coalkit.cli.main import main
main(standalone_mode=False)
print(round(int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20, 2))
"""

replicates_option = click.option("--replicates", default=50, show_default=True)
seed_option = click.option("--first-seed", default=1000, show_default=True)


@click.group(help=__doc__)
def main():
    logging.disable(logging.WARNING)


def study(seed, pulses):
    """Six to nine populations and an outgroup, with 4 to 7 diploids each and 15,000 to 40,000 SNPs."""
    generator = np.random.default_rng([seed, 5])
    history = random_history(int(generator.integers(6, 10)), generator.uniform(0.15, 0.5), seed)
    history = with_pulses(history, pulses, seed)
    history = replace(history, pulses=tuple(each._replace(share=PULSE) for each in history.pulses))
    snps = linked_snps(history, 2 * int(generator.integers(4, 8)), 2000, 1.5, seed)
    return history, Calls.of(snps, generator), generator


def distant_pair(history, avoided, generator):
    """Two populations that are not sisters, and if possible are not among those `avoided`."""
    parent, tips = history.ages.parent, range(len(history.populations) - 1)
    pairs = [pair for pair in itertools.permutations(tips, 2) if parent[pair[0]] != parent[pair[1]]]
    pairs = [pair for pair in pairs if not any(avoided >> each & 1 for each in pair)] or pairs
    return list(pairs[generator.integers(len(pairs))])


def false_claims(result, history):
    """Without an outgroup and without gene flow."""
    found = {"edge": any(each.support >= SURE for each in result.admixture)}
    found["clade"] = not all(sure_clades(result, history.tree))
    is_rooted = result.root == "estimated" and (result.root_support or 0) >= SURE
    found["root"] = is_rooted and max(clade_lengths(result.tree), key=len) not in clade_lengths(history.tree)
    return found


@main.command()
@replicates_option
@seed_option
@click.option("--only", default="", help="A regular expression for the flaws.")
def claims(replicates, first_seed, only):
    """Each flaw has a random strength, and lies in two populations that are not sisters."""
    kinds = {"none": lambda calls, *_: calls} | {
        name: flaw for name, flaw in flaws.FLAWS.items() if re.search(only, name)
    }
    counts = defaultdict(Counter)
    for seed in range(first_seed, first_seed + replicates):
        (tree, plain, generator), (graph, mixed, _) = study(seed, 0), study(seed, 1)
        (pulse,) = graph.graph().pulses()
        admixed = {name for number, name in enumerate(graph.populations) if pulse.populations >> number & 1}
        pair, strength = (
            distant_pair(graph, pulse.populations | pulse.minor_source, generator),
            generator.random(),
        )
        for name, flaw in kinds.items():
            result = flaw(plain, pair, strength, generator).run(coalkit.infer, seed=1)
            counts[name].update(
                {what: int(is_false) for what, is_false in false_claims(result, tree).items()}
            )
            counts[name].update(any=any(false_claims(result, tree).values()), aside=bool(result.set_aside))
            counts[name].update(sure=sum(sure_clades(result, tree.tree)))
            result = flaw(mixed, pair, strength, generator).run(coalkit.infer, seed=1, outgroup="O")
            counts[name].update(found=any(set(each.populations) == admixed for each in result.admixture))
    print_header(
        "flaw",
        "sure and false (target 2%)",
        "edges",
        "clades",
        "roots",
        "sure true splits",
        "anything set aside",
        "pulse found",
        "over sound (target 0.9)",
    )
    for name, count in counts.items():
        cells = (count[what] for what in ("edge", "clade", "root", "sure", "aside", "found"))
        print_row(
            name, f"{count['any']} of {replicates}", *cells, f"{count['found'] / counts['none']['found']:.2f}"
        )


@main.command()
@replicates_option
@seed_option
def reads(replicates, first_seed):
    """The sum of all Fst, and the slope of all f4, over those from the true genotypes."""
    ratios = defaultdict(list)
    as_likelihoods = functools.partial(Calls.write, field="PL")
    for seed in range(first_seed, first_seed + replicates):
        _, calls, generator = study(seed, 1)
        truth, everyone = calls.run(coalkit.fstats), range(len(calls.populations))
        error, results = generator.uniform(0.001, 0.006), {}
        for depth in (1, 2, 4):
            read = flaws.with_reads(calls, everyone, depth, generator, error)
            for name, write in (("AD", Calls.write), ("PL", as_likelihoods), ("Beagle", Calls.write_beagle)):
                results[f"{depth}x, {name}"] = read.run(coalkit.fstats, write)
        for depth in (10, 40):
            pools, sizes = flaws.pooled(calls, depth, generator, error)
            for name, write in (("VCF", Calls.write), ("sync", Calls.write_sync)):
                results[f"pools at {depth}x, {name}"] = pools.run(coalkit.fstats, write, sizes)
        for name, result in results.items():
            ratios[name].append(over_truth(result, truth))
    print_ratios(ratios)


@main.command()
@click.option("--replicates", default=5, show_default=True)
@seed_option
def pileups(replicates, first_seed):
    """As `reads`, from sync files that also have the sites which do not vary."""
    ratios = defaultdict(list)
    for seed in range(first_seed, first_seed + replicates):
        _, calls, generator = study(seed, 1)
        calls = calls.where(np.arange(8000))
        truth, (pools, sizes) = calls.run(coalkit.fstats), flaws.pooled(calls, 1, generator)
        for depth in (10, 40, 100):
            with tempfile.TemporaryDirectory() as folder:
                sync = flaws.write_pooled_sites(calls, Path(folder), depth, generator)
                options = coalkit.InputOptions(populations=pools.write_panel(Path(folder)), pool_sizes=sizes)
                ratios[f"pools at {depth}x"].append(over_truth(coalkit.fstats(sync, options=options), truth))
    print_ratios(ratios)


def over_truth(result, truth):
    fst, f4 = (
        np.array([[each.value for each in getattr(own, kind)] for own in (result, truth)])
        for kind in ("fst", "f4")
    )
    return fst[0].sum() / fst[1].sum(), f4[0] @ f4[1] / (f4[1] @ f4[1])


def print_ratios(ratios):
    print_header("input", "Fst (target 0.95 to 1.05)", "f4")
    for name, values in ratios.items():
        print_row(name, *(f"{each:.3f}" for each in np.mean(values, axis=0)))


@main.command()
@replicates_option
@seed_option
@click.option("--treemix", "program", required=True, type=click.Path(exists=True))
def splits(replicates, first_seed, program):
    """Every sample is read at 2x, and TreeMix is given the calls."""
    wrong = []
    for seed in range(first_seed, first_seed + replicates):
        generator, history = np.random.default_rng(seed), random_history(10, 0.2, seed)
        calls = Calls.of(linked_snps(history, 10, 1000, 2, seed), generator)
        depths = generator.uniform(1, 3, len(history.populations))
        read = flaws.with_reads(calls, range(10), depths[calls.population], generator)
        read = read.where((read.genotypes > 0).any(axis=1))
        theirs = treemix_tree(program, read, seed, "-k", 50)
        ours = read.run(coalkit.infer, seed=1, bootstrap=0).tree
        wrong.append([wrong_splits(each, history.tree) for each in (ours, theirs)])
    ours, theirs = np.mean(wrong, axis=0)
    print_header("wrong splits: coalkit", "TreeMix", "ratio (target 0.5)")
    print_row(f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}")


@main.command()
@replicates_option
@seed_option
def depths(replicates, first_seed):
    """Sure splits from 2,000 RAD loci of 8 species, which should never fall as the tree deepens."""
    print_header("height", "sure and true, of 5 a tree", "sure and false", "longest branch")
    for height in (0.1, 0.3, 1, 3, 10, 30, 100):
        sure, longest = [], 0.0
        for seed in range(first_seed, first_seed + replicates):
            history = random_history(8, height, seed)
            result = unlinked_snps(history, 6, 2000, seed).infer()
            sure += sure_clades(result, history.tree)
            longest = max(longest, *(each.length or 0 for each in result.branches))
        print_row(height, f"{sum(sure) / replicates:.2f}", len(sure) - sum(sure), f"{longest:.3g}")


@main.command()
@replicates_option
@seed_option
def sound(replicates, first_seed):
    """What the checks and the tests of stability cost on sound calls, half of which have a pulse."""
    found = defaultdict(list)
    # The first data set is run twice, so that loading the kernels is not timed.
    for seed in (first_seed, *range(first_seed, first_seed + replicates)):
        history, calls, _ = study(seed, seed % 2)
        with tempfile.TemporaryDirectory() as folder:
            vcf, panel = calls.write(Path(folder))
            for name, skipped in (("default", None), ("--skip-checks all", "all")):
                start = time.process_time()
                result = coalkit.infer(vcf, populations=panel, skip_checks=skipped, seed=1, threads=1)
                seconds = time.process_time() - start
                has_right_edges = len(result.admixture) == seed % 2
                errors = wrong_splits(result.tree, history.tree)
                found[name].append((errors, has_right_edges, bool(result.set_aside), seconds))
    print_header("run", "wrong splits", "right number of edges", "anything set aside", "CPU seconds")
    for name, rows in found.items():
        print_row(name, *(f"{each:.3f}" for each in np.mean(rows[1:], axis=0)))


def write_shallow_study(folder, scaffolds):
    """500 samples at 4x, with 20,000 SNPs of its own on each scaffold. Return the VCF and its panel."""
    generator, history = np.random.default_rng(1), random_history(9, 0.3, 1)
    with bgzf.BgzfWriter(packed := folder / "calls.vcf.gz", compresslevel=1) as file:
        for scaffold in range(scaffolds):
            calls = Calls.of(linked_snps(history, 100, 1500, 1.5, scaffold + 1), generator)
            calls = calls.where(np.sort(generator.permutation(len(calls.place))[:20_000]))
            plain, panel = flaws.with_reads(calls, range(10), 4, generator).write(folder)
            header, _, records = plain.read_bytes().partition(b"\nchr")
            file.write(b"" if scaffold else header)
            for record in records.rstrip().split(b"\nchr"):
                file.write(b"\nscaffold%d_%s" % (scaffold, record))
        file.write(b"\n")
    return packed, panel


@main.command()
@click.option("--scaffolds", default=30, show_default=True, help="Of 20,000 SNPs each.")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="A folder in which to keep the VCF for later runs."
)
def speed(scaffolds, keep):
    """CPU time and memory of `infer` on 500 samples at 4x with AD, beside a bare pass that reads AD."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (keep or Path(scratch)).absolute()).mkdir(exist_ok=True)
        packed, panel = folder / "calls.vcf.gz", folder / "panel.txt"
        if not packed.exists():
            write_shallow_study(folder, scaffolds)
        bare = f"import cyvcf2\nfor v in cyvcf2.VCF('{packed}'): v.genotype.array(), v.format('AD')"
        theirs = run([sys.executable, "-c", bare], folder).seconds
        command = ["infer", packed, "--populations", panel, "--threads", 1, "--seed", 1]
        ours = run([sys.executable, "-c", MEASURED, *command], folder)
    print_header("SNPs", "bare pass", "infer", "ratio (target 1.5)", "GB (target 1)")
    cells = f"{theirs:.0f}", f"{ours.seconds:.0f}", f"{ours.seconds / theirs:.2f}", ours.output.split()[-1]
    print_row(f"{scaffolds * 20_000:,}", *cells)


if __name__ == "__main__":
    main()
