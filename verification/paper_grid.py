"""The simulations of Wu (2015, Bioinformatics 31:691): one setting varied at a time from its defaults.

The paper does not state its trees' node times; ours are Yule trees. Ancestral alleles are known.
"""

from typing import NamedTuple

import click

import coalkit
from harness.simulated import mean_and_error, missed_clades, print_header, print_row, random_tree
from verification.common import simulate, verdict


class Setting(NamedTuple):
    populations: int = 4
    haplotypes: int = 2
    height: float = 0.5
    theta: float = 20
    migration: float = 0
    recombination: float = 0
    growth: float = 0

    def __str__(self):
        changed = [
            f"{name} {value:g}"
            for name, value in self._asdict().items()
            if value != self._field_defaults[name]
        ]
        return ", ".join(changed) or "defaults"


# The share of trees that the paper got exactly right from 500 loci.
PAPER = {
    Setting(height=0.1): "84%",
    Setting(height=0.1, haplotypes=4): "96%",
    Setting(populations=8, haplotypes=1): "46%",
    Setting(migration=1): "80%",
    Setting(recombination=5): "over 75%",
}
VARIED = {
    "height": (0.1, 1),
    "populations": (8,),
    "haplotypes": (1, 4),
    "theta": (1, 5, 10, 50),
    "migration": (0.1, 1, 5),
    "recombination": (5, 10, 20),
    "growth": (1, 5),
}
GRID = [Setting(), *(Setting(**{name: value}) for name, values in VARIED.items() for value in values)]


def errors(setting, loci, replicates):
    rates = {name: getattr(setting, name) for name in ("migration", "recombination", "growth")}
    for seed in range(replicates):
        truth = random_tree(setting.populations, setting.height, seed)
        data = simulate(truth, seed, setting.haplotypes, loci, setting.theta, polarised=True, **rates)
        yield missed_clades(
            coalkit.infer(data, bootstrap=0, correct_bias=False, seed=seed, threads=1).tree, truth
        )


@click.command(help=__doc__)
@click.option(
    "--full", is_flag=True, help="The whole grid. Otherwise only the settings that the paper quotes."
)
@click.option("--replicates", default=50, show_default=True)
def main(full, replicates):
    print_header("setting", "loci", "clades missed", "trees exactly right", "the paper's")
    missed = {}
    for setting in dict.fromkeys([*GRID, *PAPER] if full else [Setting(), *PAPER]):
        for loci in (10, 50, 100, 200, 500) if full else (10, 500) if setting == Setting() else (500,):
            values = list(errors(setting, loci, replicates))
            missed[setting, loci] = mean_and_error(values)
            right = f"{values.count(0) / replicates:.0%}"
            print_row(
                setting,
                loci,
                "{:.3f} ± {:.3f}".format(*missed[setting, loci]),
                right,
                PAPER.get(setting, "") * (loci == 500),
            )
    few, many = missed[Setting(), 10][0], missed[Setting(), 500][0]
    verdict([] if many < min(few, 0.15) else [f"at the defaults, 500 loci missed {many:.0%} of clades"])


if __name__ == "__main__":
    main()
