"""CPU seconds of every command on one thread: its first run, later runs, and the work without start-up.

python -m benchmarks.commands [--first] [--only REGEX] [--keep FOLDER]
"""

import contextlib
import io
import os
import re
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import click
import numpy as np

import coalkit
from coalkit.cli.main import main as coalkit_main
from harness import alignments
from harness.estimated_trees import write_alignments
from harness.genotypes import genome_snps, random_history, with_pulses
from harness.peers import run
from harness.simulated import print_header, print_row, random_tree
from harness.species import alignments_of, simulate_species

VCF = "calls.vcf --populations panel.txt"
COMMANDS = {
    "infer, genotypes": f"infer {VCF} --outgroup O --evidence frequencies --seed 1 -o out --force",
    "infer, gene trees": "infer genes.tre --outgroup O --seed 1 -o out --force",
    "infer, alignments": "infer loci --outgroup O_1 --seed 1",
    "populations": "populations calls.vcf",
    "date, genotypes": f"date {VCF} --outgroup O --seed 1",
    "date, gene trees": "date genes.tre --outgroup O --seed 1",
    "fstats": f"fstats {VCF}",
    "sources": f"sources {VCF} --target P1 --sources P2,P3",
    "scan": f"scan {VCF} --test P1,P2,P3,O",
    "loci": f"loci {VCF}",
    "genetrees": f"genetrees {VCF}",
    "prob": "prob genes.tre --tree species.tre --json",
    "simulate": "simulate --tree species.tre --haplotypes 4 --num-loci 500 --theta 5 --seed 1",
    "demography": "demography sequences.fa --seed 1",
    "design select": "design select genomes.tre -k 8 --seed 1",
}
SIZES = {
    "small": {"populations": 6, "diploids": 5, "megabases": 5, "species": 10, "loci": 200, "sequences": 30},
    "large": {
        "populations": 14,
        "diploids": 15,
        "megabases": 60,
        "species": 40,
        "loci": 1000,
        "sequences": 200,
    },
}


def write_inputs(folder, populations, diploids, megabases, species, loci, sequences):
    folder.mkdir(parents=True)
    history = with_pulses(random_history(populations - 1, 0.3, 7), 1, 7)
    genome_snps(history, 2 * diploids, megabases, 7).write(folder)
    study = simulate_species(species, 5, loci, 7)
    genes = "".join(coalkit.format_newick(each) + "\n" for each in study.gene_trees)
    (folder / "genes.tre").write_text(genes.replace("_1", ""))
    (folder / "species.tre").write_text(coalkit.format_newick(study.dated))
    (folder / "genomes.tre").write_text(coalkit.format_newick(random_tree(3 * species, 0.5, 7)))
    write_alignments(folder / "loci", alignments_of(study.gene_trees[: loci // 4], 800, 7))
    alignment = alignments.simulate(np.random.default_rng(7), sequences, 1000, 0.02).alignment
    rows = zip(alignment.names, alignment.letters, strict=True)
    (folder / "sequences.fa").write_text(
        "".join(f">{name}\n{row.tobytes().decode()}\n" for name, row in rows)
    )


def as_process(words, folder):
    return run([Path(sys.executable).with_name("coalkit"), *words], folder).seconds


def first_run(words, folder):
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        return as_process(words, folder)


def within_python(words, folder):
    start, quiet = time.process_time(), io.StringIO()
    with contextlib.chdir(folder), contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
        coalkit_main(words, standalone_mode=False)
    return time.process_time() - start


@click.command(help=__doc__)
@click.option("--first", is_flag=True, help="Time the first runs too, whose targets are 10 or 20 s.")
@click.option("--only", default="", help="Run only the commands whose names match this regular expression.")
@click.option("--keep", type=click.Path(path_type=Path), help="A folder from which to reuse the inputs.")
def main(first, only, keep):
    with tempfile.TemporaryDirectory() as scratch:
        small, large = folders = [(keep or Path(scratch)).absolute() / size for size in SIZES]
        for folder in folders:
            if not folder.exists():
                write_inputs(folder, **SIZES[folder.name])
        print_header("command", "first run", "small", "small, within Python", "large")
        for name in filter(re.compile(only).search, COMMANDS):
            words = COMMANDS[name].split() + ["--threads", "1"] * (name != "simulate")
            # This loads the modules, and compiles the kernels if need be.
            within_python(words, small)
            seconds = as_process(words, small), within_python(words, small), as_process(words, large)
            cells = (f"{each:.2f}" for each in seconds)
            print_row(name, f"{first_run(words, small):.1f}" if first else "", *cells)


if __name__ == "__main__":
    main()
