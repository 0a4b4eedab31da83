"""The input files of a folder."""

import itertools
import logging
import re
from collections.abc import Iterable
from pathlib import Path

from coalkit.errors import InputError, LimitError, some_of
from coalkit.formats.input_kind import InputKind, UnknownKindError, input_kind
from coalkit.formats.text import FilePath

ORTHOFINDER_TREES = ("Gene_Trees", "Resolved_Gene_Trees")
"""The second were rearranged to agree with OrthoFinder's own species tree, but version 3 keeps no others."""
MOST_FILES = 500_000

# Indexes, logs, pictures, office files, and the copies that editors leave.
_NO_DATA = re.compile(
    r"\.(?:tbi|csi|fai|gzi|idx|log|iqtree|ckp\.gz|png|jpe?g|pdf|xlsx?|docx?|db|bak|orig|swp)$|~$|^#.*#$",
    re.IGNORECASE,
)

_log = logging.getLogger(__name__)


def without_folders(paths: Iterable[FilePath]) -> list[FilePath]:
    """Each folder gives way to its files of data."""
    files: list[FilePath] = []
    for path in paths:
        files += _data_in(Path(path)) if Path(path).is_dir() else [path]
    return files


def files_in(folder: Path) -> list[Path]:
    """Those that are not hidden, with 2 before 10. Of OrthoFinder's results, those of the gene trees."""
    try:
        inner = (
            list(folder.glob(f"{above}{name}/")) for above in ("", "Results_*/") for name in ORTHOFINDER_TREES
        )
        folder = next((found[0] for found in inner if len(found) == 1 and any(found[0].iterdir())), folder)
        listed = (path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
        files = list(itertools.islice(listed, MOST_FILES + 1))
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", folder) from None
    if len(files) > MOST_FILES:
        raise LimitError(f"the folder holds over {MOST_FILES:,} files, the limit; join them", folder)
    return sorted(files, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), path.name), path.name))


def _data_in(folder: Path) -> list[Path]:
    kinds = {path: _kind_of(path) for path in files_in(folder)}
    if not any(kinds.values()):
        raise InputError("the folder holds no file of data; give one with alignments or gene trees", folder)
    _refuse_twins(
        [path for path, kind in kinds.items() if kind not in (None, InputKind.PLINK, InputKind.EIGENSTRAT)]
    )
    if others := [path.name for path, kind in kinds.items() if kind is None]:
        _log.warning(
            f"{folder}: passed over what is empty or holds no data of a known kind: {some_of(others)}. "
            "A panel is read only if you give it as --populations."
        )
    return [path for path, kind in kinds.items() if kind]


def _kind_of(path: Path) -> InputKind | None:
    try:
        return None if _NO_DATA.search(path.name) else input_kind(path)
    except UnknownKindError:
        return None


def _refuse_twins(files: list[Path]) -> None:
    """A tree builder writes several trees for each locus, which would count as so many loci."""
    names = {path: Path(path.name.removesuffix(".gz")) for path in files}
    # Among files with one stem, as from RAxML, the endings name the loci.
    has_stems = len({name.stem for name in names.values()}) > 1
    first: dict[str, Path] = {}
    for path, name in names.items():
        is_ending = has_stems and name.suffix[1:].isalpha()
        if (twin := first.setdefault(name.stem if is_ending else name.name, path)) != path:
            raise InputError(
                f"{twin.name} and {path.name} may be two forms of the same data; name the files to use, as "
                f"in {path.parent / ('*' + path.suffix)}",
                path.parent,
            )
