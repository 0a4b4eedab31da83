"""Whole runs of `infer` on genotypes, with kernels compiled: wall time and peak memory.

python -m benchmarks.genotype_speed [--data FOLDER] [--rows PATTERN]
"""

import gzip
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from harness.genotypes import Snps, random_history, with_pulses
from harness.simulated import print_row

BARE_PASS = (
    "import sys, cyvcf2\nfor path in sys.argv[1:]:\n for each in cyvcf2.VCF(path): each.genotype.array()"
)
INFER = [sys.executable, "-c", "from coalkit.cli.main import main; main()", "infer", "--seed", "1"]
LAUNCH = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
CHROMOSOMES = 20


def timed(command):
    """Through a small process, since a child of this one would start from its peak memory."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", LAUNCH, *map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - start, int(done.stdout) / 2**20


def drifted(graph, count, generator):
    """Frequencies by SNP and population, far sooner than a coalescent would give them."""
    frequency = np.empty((len(graph.parent), count))
    frequency[-1] = generator.beta(0.4, 0.8, count)
    for node in reversed(range(graph.root)):
        share = graph.proportion[node]
        above = (1 - share) * frequency[graph.parent[node]] + (
            share and share * frequency[graph.second[node]]
        )
        spread = np.sqrt(graph.length[node] * above * (1 - above))
        frequency[node] = (above + spread * generator.standard_normal(count)).clip(0, 1)
    return frequency[: graph.num_populations].T


def chromosomes(populations, pulses, people, count):
    history, generator = (
        with_pulses(random_history(populations - 1, 0.1, 1), pulses, 1),
        np.random.default_rng(1),
    )
    each = count // CHROMOSOMES
    for number in range(CHROMOSOMES):
        frequency = (
            drifted(history.graph(), each, generator).astype(np.float32).repeat(people // populations, axis=1)
        )
        alleles = generator.random((*frequency.shape, 2), dtype=np.float32) < frequency[:, :, None]
        position = 2000 * np.arange(each)
        yield Snps(
            tuple(history.populations), np.full(each, number), position, alleles.view(np.int8), 2000 * each
        )


def as_vcfs(folder, *design):
    paths = []
    for number, snps in enumerate(chromosomes(*design)):
        calls, panel = snps.write(folder, phased=False)
        paths.append(folder / f"{number}.vcf.gz")
        paths[-1].write_bytes(gzip.compress(calls.read_bytes(), 1))
    return paths, panel


def as_plink(folder, *design):
    with (folder / "calls.bed").open("wb") as bed, (folder / "calls.bim").open("w") as bim:
        bed.write(b"\x6c\x1b\x01")
        for snps in chromosomes(*design):
            codes = np.array([3, 2, 0], dtype=np.uint8)[snps.alleles[:, :, 0] + snps.alleles[:, :, 1]]
            bed.write(sum(codes[:, place::4] << 2 * place for place in range(4)).tobytes())
            bim.writelines(
                f"{snps.contig[0] + 1}\t.\t0\t{position + 1}\tG\tA\n" for position in snps.position.tolist()
            )
    rows = zip(snps.population, snps.samples, strict=True)
    (folder / "calls.fam").write_text(
        "".join(f"{snps.populations[each]} {name} 0 0 0 -9\n" for each, name in rows)
    )
    return folder / "calls.bed"


def vcf_rows(folder, data):
    paths, panel = as_vcfs(folder, 10, 0, 500, 600_000)
    yield "a bare cyvcf2 pass over 500 people x 600,000 SNPs", [sys.executable, "-c", BARE_PASS, *paths]
    for threads in (1, 2):
        yield (
            f"those VCFs, --threads {threads}",
            [*INFER, *paths, "--populations", panel, "--threads", threads],
        )


def plink_row(name, design, *options):
    return lambda folder, data: [(name, [*INFER, as_plink(folder, *design), "--outgroup", "O", *options])]


def real_rows(folder, data):
    if data:
        jays = [data / "snps/scrub_jays/jays.vcf.gz", "--populations", data / "snps/scrub_jays/samples.sets"]
        yield "the jays", [*INFER, *jays, "--outgroup", "Outgroup"]
        hapmap = [data / "snps/hapmap3/hapmap3.bed", "--populations", data / "snps/hapmap3/samples.tsv"]
        yield "HapMap3", [*INFER, *hapmap, "--outgroup", "YRI"]
        humans = [data / "1000g/regions.26pop.b37.vcf.gz", "--populations", data / "1000g/samples.panel"]
        yield "26 human populations, which get 5 edges", [*INFER, *humans]


GROUPS = {
    "real": real_rows,
    "vcf": vcf_rows,
    "plink": plink_row("1,000 people x a million SNPs from PLINK", (10, 0, 1000, 10**6)),
    "200": plink_row("200 populations, 1,000 people x 50,000 SNPs", (200, 0, 1000, 50_000)),
    "8": plink_row("8 populations and 2 edges", (8, 2, 80, 20_000), "--admixture", 2),
    "26": plink_row("26 populations and 5 edges", (26, 5, 260, 50_000), "--admixture", 5),
    "100": plink_row(
        "100 populations and 10 edges, --bootstrap 0",
        (100, 10, 500, 50_000),
        "--admixture",
        10,
        "--bootstrap",
        0,
    ),
}


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="The folder of public data sets.")
@click.option("--rows", default=".*", help=f"Run only the groups that match this: {', '.join(GROUPS)}.")
def main(data, rows):
    examples = Path(__file__).parents[1] / "examples"
    timed([*INFER, examples / "radseq.vcf.gz", "--populations", examples / "radseq.panel"])
    print_row("work", "seconds", "GB")
    for group in filter(re.compile(rows).fullmatch, GROUPS):
        with tempfile.TemporaryDirectory() as folder:
            for name, command in GROUPS[group](Path(folder), data):
                print_row(name, *(f"{each:.3g}" for each in timed(command)))


if __name__ == "__main__":
    main()
