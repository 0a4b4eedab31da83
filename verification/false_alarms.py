"""On trees with clean samples, the default must seldom find gene flow or treat a sample.

python -m verification.false_alarms [--full]
"""

import logging

import click
from scipy import stats

from harness.genotypes import genome_snps, linked_snps, random_history, unlinked_snps
from harness.simulated import print_row
from verification.common import full_option, verdict

FALSE_FLOW, FALSE_TREATMENT = 0.05, 0.02
MILLION_LOCI = 18_000


def data_sets(seed, is_large):
    history = random_history(8, (0.03, 0.1, 0.3)[seed % 3], seed)
    if is_large:
        yield "a million SNPs", (snps := linked_snps(history, 10, MILLION_LOCI, 10, seed))
        yield "the same, with a 5% filter", snps.common()
        yield "the same, on an array", snps.on_array()
        yield "20 Mb", genome_snps(history, 10, 20, seed)
        return
    yield "1,000 loci", (snps := linked_snps(history, (10, 20)[seed % 2], 1000, 10, seed))
    yield "a 5% frequency filter", snps.common()
    yield "30% missing", snps.with_missing(0.3, seed)
    yield "an array", snps.on_array()
    yield "30 loci", snps.where(snps.contig < 30)
    yield "unlinked SNPs", unlinked_snps(history, 4, 3000, seed)


@click.command(help=__doc__)
@full_option
@click.option("--only", default="", help="Use only the data whose names hold this.")
def main(full, only):
    logging.disable(logging.WARNING)
    outcomes, failures = {}, []
    for is_large, replicates in ((False, 60), (True, 6)) if full else ((False, 6),):
        for seed in range(2000, 2000 + replicates):
            for name, snps in (each for each in data_sets(seed, is_large) if only in each[0]):
                result = snps.infer(bootstrap=0)
                outcomes.setdefault(name, []).append(
                    (bool(result.admixture), any(each.done for each in result.samples))
                )
    print_row("data", "data sets", "with gene flow", "with a sample treated")
    for name, rows in outcomes.items():
        counts = [sum(column) for column in zip(*rows, strict=True)]
        print_row(name, len(rows), *counts)
        for count, rate, what in zip(
            counts, (FALSE_FLOW, FALSE_TREATMENT), ("gene flow", "treatment"), strict=True
        ):
            if stats.binomtest(count, len(rows), rate, alternative="greater").pvalue < 0.02:
                failures.append(f"false {what} on {name}")
    verdict(failures)


if __name__ == "__main__":
    main()
