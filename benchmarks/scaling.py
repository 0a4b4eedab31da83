"""How the time and memory of `coalkit infer` grow with loci, lineages and populations, and with threads.

python -m benchmarks.scaling
"""

import tempfile

import click

from benchmarks.infer import EXAMPLE, measure, simulate
from benchmarks.simulated import print_header, print_row

SERIES = {
    "loci": [(8, 2, 1000), (8, 2, 10_000), (8, 2, 100_000)],
    "lineages": [(8, 2, 200), (8, 20, 200)],
    "populations": [(5, 2, 200), (50, 2, 200)],
}
ABOUT_A_MINUTE = {"populations": 12, "lineages": 8, "loci": 200, "theta": 10, "height": 0.3}


@click.command(help=__doc__)
def main():
    measure(EXAMPLE)
    with tempfile.TemporaryDirectory() as folder:
        print_header("more", "populations x lineages", "loci", "time (s)", "memory (GB)")
        for name, sizes in SERIES.items():
            for populations, lineages, loci in sizes:
                found = measure([*simulate(folder, populations, lineages, loci)[1], "--bootstrap", 0])
                print_row(
                    name,
                    f"{populations}x{lineages}",
                    f"{loci:,}",
                    f"{found.seconds:.1f}",
                    f"{found.gigabytes:.2f}",
                )
        arguments = [*simulate(folder, **ABOUT_A_MINUTE)[1], "--bootstrap", 0]
        one, two = (measure([*arguments, "--threads", threads]) for threads in (1, 2))
        print(
            f"\nOne thread {one.seconds:.1f} s, two {two.seconds:.1f} s: "
            f"{one.seconds / two.seconds:.2f} times faster (target 1.8). "
            f"Same result: {one.result == two.result}."
        )


if __name__ == "__main__":
    main()
