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

from harness.parsers import PARSERS, as_bytes, read

MEMORY_MEGABYTES = 2000
SECONDS_FOR_ONE_INPUT = 10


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
        (folder / "corpus" / str(number)).write_bytes(as_bytes(sample))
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
