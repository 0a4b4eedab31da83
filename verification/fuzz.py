"""Coverage-guided fuzzing of the readers: any input must be read, or refused with an InputError.

    pip install atheris
    python -m verification.fuzz [--full] [--seconds N] [--seed N] [PARSER...]

Each parser runs in a process of its own, under a cap on memory and on the time for one input.
A crash or an exit inside htslib is a failure too. An input that fails is printed, ready to be added to
tests/formats/test_damaged_files.py.
"""

import argparse
import importlib
import logging
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

MEMORY_MEGABYTES = 2000
SECONDS_FOR_ONE_INPUT = 10


class Parser(NamedTuple):
    module: str
    function: str
    samples: list[str]
    """Valid files, from which the fuzzer starts."""
    options: dict | None = None


_NEWICK = "Title\n[&R] (('a b':1e-3,B[&x={1,2}]:2)95/100:0.1[7],(C,(D))80);\nname ((A,A)[&prob=1],\nB)\n"
_NEXUS = "#NEXUS\nbegin taxa; taxlabels A B; end;\nbegin trees; translate 1 A, 2 'B';\ntree t = [&U] (1,2);"
_MAPS = [
    "sample\tpop\tsex\na\tX\tM\nb\tY\tF\n",
    "X:a,b\nY:c\n",
    "X 2 a b\n",
    '#id,pop\n"a",X\n',
    "a X 1\nb Y 2",
]
_ALIGNMENTS = [
    ">a\nACGT\n>b\nAC-T\n",
    "2 4\na ACGT\nb ACGA\n",
    "#NEXUS\nbegin data;\ndimensions ntax=2 nchar=4;\nformat datatype=dna gap=- matchchar=.;\n"
    "matrix\na ACGT\nb ..-A\n;\nend;\n",
]
_MS = "ms 2 1 -t 1 -I 2 1 1\n1 2 3\n\n//\nsegsites: 2\npositions: 0.1 0.2\n01\n10\n"
_VCF = """##fileformat=VCFv4.2
{}#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b
1 5 . A G . PASS AA=g||| GT 0|1 1|1
1 9 x CT AT,C 9 . AA=.;DP=3 GT:DP:PS 0|2:3:5 1/1:.
2 1 . C T . . . GT:PS .|1:1 0
2 8 . C <DEL> . low END=20 GT 0|1 ./.
""".replace(" ", "\t")
_VCF_HEADER = (
    "##contig=<ID=1,length=50>\n##INFO=<ID=AA,Number=1,Type=String>\n"
    "##FORMAT=<ID=GT,Number=1,Type=String>\n##FORMAT=<ID=PS,Number=1,Type=Integer>\n"
)
_GENE_TREE_OPTIONS = {"populations": None, "rooted": None, "default_rooted": False, "collapse_below": 90}

PARSERS = {
    "newick": Parser("formats.gene_trees", "read_gene_trees", [_NEWICK], _GENE_TREE_OPTIONS),
    "nexus": Parser("formats.tree_files", "read_tree", [_NEXUS]),
    "populations": Parser("formats.populations", "read_populations", _MAPS, {"samples": ["a", "b"]}),
    "bed": Parser("formats.bed", "read_bed", ["track x\nchr1\t0\t1e+03\tname\n", "chrom,start,end\n1,5,9\n"]),
    "genetic_map": Parser(
        "formats.genetic_map",
        "read_genetic_map",
        ["pos chr cM\n1 1 0\n9 1 0.5\n", "1 rs1 0 1\n1 rs2 0.5 9\n"],
    ),
    "ms": Parser("formats.ms", "read_ms", [_MS]),
    "alignment": Parser("formats.alignment", "read_alignment", _ALIGNMENTS),
    "rate_matrix": Parser(
        "formats.rate_matrix", "read_rate_matrix", [",a,b\na,-1,1\nb,2,-2\n", "1\n2 3\n\n0.2 0.3 0.5\n"]
    ),
    "vcf": Parser("haplotypes.reading", "read_haplotypes", [_VCF.format(_VCF_HEADER), _VCF.format("")]),
    "input_kind": Parser("formats.input_kind", "input_kind", [_NEWICK, _NEXUS, _MS, *_ALIGNMENTS]),
}


def read(name, path):
    parser = PARSERS[name]
    function = getattr(importlib.import_module(f"coalkit.{parser.module}"), parser.function)
    return function(path, **parser.options or {})


def _fuzz_here(name, folder, seconds, seed):
    import atheris

    with atheris.instrument_imports(include=["coalkit"], enable_loader_override=False):
        importlib.import_module(f"coalkit.{PARSERS[name].module}")
    from coalkit.errors import InputError

    def try_one(data):
        (folder / "input").write_bytes(data)
        try:
            read(name, folder / "input")
        except InputError:
            return

    logging.disable()
    (folder / "corpus").mkdir()
    for number, sample in enumerate(PARSERS[name].samples):
        (folder / "corpus" / str(number)).write_bytes(sample.encode())
    flags = {
        "max_total_time": seconds,
        "seed": seed,
        "max_len": 1024,
        "timeout": SECONDS_FOR_ONE_INPUT,
        "rss_limit_mb": MEMORY_MEGABYTES,
        "exact_artifact_path": folder / "failure",
        "print_final_stats": 1,
    }
    atheris.Setup(
        [name, str(folder / "corpus"), *(f"-{key}={value}" for key, value in flags.items())], try_one
    )
    atheris.Fuzz()


def _passes(name, seconds, seed):
    with tempfile.TemporaryDirectory() as folder:
        options = ["--folder", folder, "--seconds", str(seconds), "--seed", str(seed)]
        done = subprocess.run(
            [sys.executable, "-m", "verification.fuzz", name, *options],
            capture_output=True,
            text=True,
            errors="replace",
        )
        count = re.search(r"number_of_executed_units: *(\d+)", done.stderr)
        passed = done.returncode == 0 and count is not None
        print(f"| {name} | {int(count[1]) if count else 0:,} | {'pass' if passed else 'FAIL'} |", flush=True)
        if not passed:
            failure = Path(folder, "failure")
            print(failure.read_bytes() if failure.exists() else done.stderr, done.stdout, file=sys.stderr)
        return passed


def main():
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    arguments.add_argument("parsers", nargs="*", metavar="PARSER", help=", ".join(PARSERS))
    arguments.add_argument("--full", action="store_true", help="20 seconds a parser, not 3")
    arguments.add_argument("--seconds", type=int)
    arguments.add_argument("--seed", type=int, default=1)
    arguments.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = arguments.parse_args()
    if unknown := set(options.parsers) - set(PARSERS):
        arguments.error(f"no parser is called {', '.join(unknown)}")
    seconds = options.seconds or (20 if options.full else 3)
    if options.folder:
        _fuzz_here(options.parsers[0], options.folder, seconds, options.seed)
        return
    print("| parser | inputs tried | verdict |\n|---|---|---|")
    failures = [name for name in options.parsers or PARSERS if not _passes(name, seconds, options.seed)]
    sys.exit(f"Failed: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
