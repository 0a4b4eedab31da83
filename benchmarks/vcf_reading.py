"""The cost of reading loci from a VCF, beside a bare cyvcf2 pass, and its memory as the VCF grows.

    python -m benchmarks.vcf_reading [VCF ...]

A bare pass iterates over the records and takes `variant.genotype.array()` of each. Each figure is from a
process of its own, after its imports. Times are CPU seconds, the best of up to three.
"""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_RATIO = 2
INDIVIDUALS = 100
CHROMOSOME = 10_000_000
GENOMES = (1, 8, 32)
JOB = [sys.executable, "-m", "benchmarks.vcf_reading", "--job"]


def write_genomes(folder: Path) -> None:
    """Human-like diversity with a tenth of the recombination. Each chromosome repeats the same records."""
    import msprime

    ancestry = msprime.sim_ancestry(
        INDIVIDUALS,
        population_size=10_000,
        sequence_length=CHROMOSOME,
        recombination_rate=1e-9,
        random_seed=1,
    )
    lines = msprime.sim_mutations(ancestry, rate=1.25e-8, random_seed=1).as_vcf().splitlines(keepends=True)
    header = "".join(line for line in lines if line[0] == "#" and not line.startswith("##contig"))
    rows = [line[1:] for line in lines if line[0] != "#"]
    for size in GENOMES:
        with gzip.open(folder / f"{size}.vcf.gz", "wt", compresslevel=1) as file:
            contigs = "".join(f"##contig=<ID={number}>\n" for number in range(1, size + 1))
            file.write(header.replace("#CHROM", contigs + "#CHROM"))
            for number in range(1, size + 1):
                file.write("".join(f"{number}{row}" for row in rows))


def measure_here(job: str, path: str) -> None:
    import cyvcf2

    from coalkit.data.loading import read_haplotypes

    cyvcf2.cyvcf2.set_htslib_log_level(0)
    start, count = time.process_time(), 0
    if job == "bare":
        for variant in cyvcf2.VCF(path):
            variant.genotype.array()
            count += 1
    else:
        count = len(read_haplotypes(path).loci)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([seconds, peak, count]))


def measure(job: str, path: Path) -> list[float]:
    """CPU seconds, peak MB, and the number of records or loci. A long run is not repeated."""
    runs = []
    while len(runs) < 3 and sum(run[0] for run in runs) < 4:
        runs.append(json.loads(subprocess.run([*JOB, job, path], check=True, capture_output=True).stdout))
    return min(runs)


def report(name: str, path: Path) -> float:
    (bare, _, records), (ours, peak, loci) = measure("bare", path), measure("loci", path)
    cells = (
        f"{records:,} | {loci:,} | {bare:.2f} | {ours:.2f} | {ours / bare:.2f} | {TARGET_RATIO} | {peak:.0f}"
    )
    print(f"| {name} | {cells} |", flush=True)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("vcfs", nargs="*", type=Path, help="measure these instead of simulated genomes")
    parser.add_argument("--job", choices=["bare", "loci", "write"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job == "write":
        return write_genomes(arguments.vcfs[0])
    if arguments.job:
        return measure_here(arguments.job, str(arguments.vcfs[0]))
    print("| input | records | loci | bare pass (s) | coalkit (s) | ratio | target | peak memory (MB) |")
    print("|---|---|---|---|---|---|---|---|")
    for path in arguments.vcfs:
        report(path.name, path)
    if not arguments.vcfs:
        with tempfile.TemporaryDirectory() as folder:
            # A child starts with its parent's peak memory, so this process must stay small.
            subprocess.run([*JOB, "write", folder], check=True)
            peaks = [
                report(
                    f"{INDIVIDUALS} people, {size * CHROMOSOME // 10**6} Mb", Path(folder, f"{size}.vcf.gz")
                )
                for size in GENOMES
            ]
        print(f"\nMemory of the longest genome over the one before: {peaks[2] / peaks[1]:.2f} (target 1).")


if __name__ == "__main__":
    main()
