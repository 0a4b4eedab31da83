"""How the time and memory of `coalkit infer` grow with loci, lineages and populations, and with threads.

python -m benchmarks.scaling [--only growth|threads] [--figure FILE]
"""

import tempfile
from pathlib import Path

import click

from benchmarks.infer import compile_kernels, measure, simulate
from coalkit.drawing.style import new_figure, to_svg
from harness.simulated import print_header, print_row

# Populations, lineages and loci; each step multiplies one of them by ten.
SERIES = {
    "loci": [(8, 2, 1000), (8, 2, 10_000), (8, 2, 100_000)],
    "lineages": [(8, 2, 200), (8, 20, 200)],
    "populations": [(5, 2, 200), (50, 2, 200)],
}
ABOUT_A_MINUTE = {
    "haplotypes, 12x8, 2,000 loci": (12, 8, 2000, 10, 0.3),
    "haplotypes, 16x4, 400 loci": (16, 4, 400, 10, 0.1),
    "gene trees, 70x4, 2,000 loci": (70, 4, 2000),
}


def growth(folder, figure_path):
    figure = new_figure(7, 2.8)
    panels = figure.subplots(1, 2)
    print_header("more", "populations x lineages", "loci", "CPU time (s)", "memory (GB)")
    for name, sizes in SERIES.items():
        costs = []
        for populations, lineages, loci in sizes:
            found = measure(
                [*simulate(folder, populations, lineages, loci)[1], "--bootstrap", 0, "--threads", 1]
            )
            costs.append((found.cpu_seconds, found.gigabytes))
            print_row(
                name,
                f"{populations}x{lineages}",
                f"{loci:,}",
                f"{found.cpu_seconds:.1f}",
                f"{found.gigabytes:.2f}",
            )
        for axes, values in zip(panels, zip(*costs, strict=True), strict=True):
            axes.loglog([10**step for step in range(len(sizes))], values, marker="o", label=name)
    for axes, label in zip(panels, ("CPU time (s)", "Peak memory (GB)"), strict=True):
        axes.set(xlabel="Times the smallest size", ylabel=label)
    panels[0].legend()
    if figure_path:
        figure_path.write_text(to_svg(figure), encoding="utf-8")


def threads(folder):
    print_header(
        "work", "one thread (s)", "two (s)", "times faster (target 1.8)", "cores busy", "same result"
    )
    for name, shape in ABOUT_A_MINUTE.items():
        arguments = [*simulate(folder, *shape)[1], "--bootstrap", 0]
        one, two = (measure([*arguments, "--threads", count]) for count in (1, 2))
        # Unlike the ratio of two runs, the number of busy cores does not move with the machine's speed.
        ratio, busy = f"{one.seconds / two.seconds:.2f}", f"{two.cpu_seconds / two.seconds:.2f}"
        print_row(name, f"{one.seconds:.1f}", f"{two.seconds:.1f}", ratio, busy, one.result == two.result)


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["growth", "threads"]))
@click.option(
    "--figure", type=click.Path(path_type=Path), help="Write a plot of the growth to this SVG file."
)
def main(only, figure):
    compile_kernels()
    with tempfile.TemporaryDirectory() as folder:
        if only != "threads":
            growth(folder, figure)
        if only != "growth":
            threads(folder)


if __name__ == "__main__":
    main()
