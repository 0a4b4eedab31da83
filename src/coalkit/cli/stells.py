"""`coalkit stells`."""

import logging
import re
from pathlib import Path
from typing import Any

import click

from coalkit.cli.messages import print_result
from coalkit.errors import InputError

_log = logging.getLogger(__name__)

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_RANKED_TREE = re.compile(rb"\[-?(?:\d[\d.e+-]*|inf|nan)\]\(.*;\s*")


@click.command("stells")
@click.option(
    "-g", "gene_trees", type=_FILE, required=True, help="Rooted gene trees, with populations as leaves."
)
@click.option("-s", "species_tree", type=_FILE, help="Score this tree and fit its lengths, without a search.")
@click.option("-B", "score_only", is_flag=True, help="With -s, do not fit the lengths.")
@click.option("-p", "pairwise", is_flag=True, help="Neighbour joining on pairwise distances.")
@click.option("-T", "start", type=_FILE, help="Search from each tree in this file.")
@click.option(
    "-N",
    "best_trees",
    type=click.IntRange(1, 1000),
    metavar="K",
    help="List up to K trees in GENEFILE-nearopt.trees.  [default: 10]",
)
@click.option("-hm", "min_length", type=float, metavar="X", help="The shortest branch allowed.  [default: 0]")
@click.option("-hM", "max_length", type=float, metavar="X", help="The longest allowed.  [default: no limit]")
@click.option("-t", "threads", type=click.IntRange(min=1), metavar="N", help="Threads.  [default: all cores]")
@click.option("-O", is_flag=True, expose_value=False, help="True likelihoods, which is always so.")
@click.option("-f", is_flag=True, expose_value=False, help="CompactCH, which is used wherever it is faster.")
@click.option("-S", "speed_S", is_flag=True, default=None, help="Not needed, and neither are -d -x -c -a.")
@click.option("-d", "speed_d", type=int, hidden=True)
@click.option("-x", "speed_x", type=int, hidden=True)
@click.option("-c", "speed_c", type=int, hidden=True)
@click.option("-a", "speed_a", type=int, hidden=True)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=1,
    metavar="N",
    help="Fixes the result.  [default: 1]",
)
def command(gene_trees: Path, score_only: bool, best_trees: int | None, **given: Any) -> None:
    """Stand in for STELLS in existing scripts.

    It takes STELLS's flags and prints the lines that its clients look for. Likelihoods are the true
    ones, never STELLS2's approximation. A search also writes GENEFILE-nearopt.trees.
    """
    from coalkit.analyses.stells import run_stells
    from coalkit.runtime.storage import write_whole

    speed = [name for name in given if name.startswith("speed_")]
    if shortcuts := [f"-{name[-1]}" for name in speed if given.pop(name) is not None]:
        _log.info(f"Ignoring {' '.join(shortcuts)}: STELLS's shortcuts for speed are unnecessary here.")
    has_tree = given["species_tree"] is not None
    searches = not (has_tree or given["pairwise"])
    for flag, is_idle, reason in (
        ("-B", score_only and not has_tree, "it needs -s"),
        ("-p", given["pairwise"] and has_tree, "-s gives the tree"),
        ("-T", given["start"] is not None and not searches, "there is no search"),
        ("-N", best_trees is not None and not searches, "there is no search"),
    ):
        if is_idle:
            _log.info(f"Ignoring {flag}, as STELLS does: {reason}.")
    near_optimal = Path(f"{gene_trees}-nearopt.trees")
    if searches:
        _check_replaceable(near_optimal)
    output = run_stells(gene_trees, fit_lengths=not score_only, best_trees=best_trees or 10, **given)
    print_result("\n".join(output.lines))
    if searches:
        verb = "Replaced" if near_optimal.exists() else "Wrote"
        write_whole(near_optimal, "".join(f"{line}\n" for line in output.near_optimal))
        _log.info(f"{verb} {near_optimal}.")


def _check_replaceable(path: Path) -> None:
    if path.is_symlink() or path.exists():
        is_plain_file = path.is_file() and not path.is_symlink()
        if not is_plain_file or not all(map(_RANKED_TREE.fullmatch, path.read_bytes().splitlines())):
            raise InputError("the best trees go here, but this is not an earlier list of them; move it", path)
