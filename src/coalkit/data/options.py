"""How input files become loci."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal, get_args, get_origin

from coalkit.errors import InputError
from coalkit.formats.input_kind import InputKind
from coalkit.formats.names import as_names
from coalkit.formats.text import FilePath

Panel = FilePath | Mapping[str, str] | Mapping[str, Sequence[str]]
"""A file, each sample's population, or each population's samples."""


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """Each field is the command-line option of the same name. None leaves the choice to coalkit."""

    populations: Panel | None = None
    """Maps samples to populations. Without it, each sample is its own population."""
    each_sample: bool = False
    """Take each sample as a population, however many they are and whatever the input calls them."""
    only: Sequence[str] | None = None
    individuals: int | None = None
    """Take the first so many samples of each population."""
    all_contigs: bool = False
    """Use sex chromosomes and organelles too."""
    regions: FilePath | None = None
    """A BED file. Only the SNPs within it are used."""
    mask: FilePath | None = None
    """A BED file. The SNPs within it are left out."""
    callable: FilePath | None = None
    """A BED file of the sites at which a SNP could have been called. Only the SNPs within it are used."""
    pool_sizes: FilePath | Mapping[str, int] | None = None
    """Each pool's number of gene copies. The samples are then pools, and their reads are used."""
    partitions: FilePath | None = None
    """Divides a concatenated alignment into loci."""
    save_genotypes: FilePath | None = None
    """Write all genotypes to this file, from which later runs start much sooner."""
    loci: FilePath | None = None
    """A BED file."""
    genetic_map: FilePath | None = None
    ancestral: Literal["auto", "unknown", "major"] = "auto"
    ancestral_sample: str | None = None
    """An outgroup sample, whose alleles are taken as ancestral."""
    locus_rule: Literal["auto", "windows", "contigs", "paper"] = "auto"
    locus_length: int | None = None
    spacing: int | None = None
    """The least distance between loci, in bases."""
    max_rate: float | None = None
    """In cM/Mb."""
    max_loci: int | None = None
    rooted: bool | None = None
    collapse_below: float | None = None
    keep_zero_branches: bool = False
    copies: Literal["auto", "alleles", "paralogues"] = "auto"
    """What a species' several leaves in a gene tree are."""

    def __post_init__(self) -> None:
        if self.only is not None:
            object.__setattr__(self, "only", as_names(self.only))
        for name, least in (
            ("individuals", 1),
            ("locus_length", 2),
            ("spacing", 0),
            ("max_rate", 0),
            ("max_loci", 1),
        ):
            if (value := getattr(self, name)) is not None and not value >= least:
                raise InputError(f"{_flag(name)} must be at least {least}, not {value}")
        for field in fields(self):
            choices = get_args(field.type)
            if get_origin(field.type) is Literal and getattr(self, field.name) not in choices:
                raise InputError(f"{_flag(field.name)} must be one of {', '.join(choices)}")
        if self.only is not None and not self.only:
            raise InputError("--only names no population; list some, as in --only A,B,C")
        if self.each_sample and self.populations is not None:
            raise InputError("--each-sample contradicts --populations; drop one of them")
        if self.ancestral_sample is not None and self.ancestral != "auto":
            raise InputError(f"--ancestral-sample contradicts --ancestral {self.ancestral}; drop one of them")
        if self.genetic_map is None and (self.max_rate is not None or self.locus_rule == "paper"):
            needy = "--locus-rule paper" if self.locus_rule == "paper" else "--max-rate"
            raise InputError(f"{needy} needs recombination rates; add --genetic-map")
        if self.loci is not None:
            self._refuse({"locus_rule", "locus_length", "spacing"}, "when --loci gives the loci")
        if self.locus_rule == "contigs":
            self._refuse({"locus_length", "spacing"}, "when each contig is a locus")

    @property
    def panel(self) -> FilePath | dict[str, str] | None:
        """The file of `populations`, or each sample's population."""
        if self.populations is None or isinstance(self.populations, str | os.PathLike):
            return self.populations
        panel: dict[str, str] = {}
        for key, value in self.populations.items():
            is_group = not isinstance(value, str) and isinstance(value, Iterable)
            for sample, population in [(each, key) for each in value] if is_group else [(key, value)]:
                if panel.setdefault(str(sample), str(population)) != str(population):
                    raise InputError(f"the sample {sample!r} is in two populations; list it once")
        return panel

    def check_applies_to(self, kind: InputKind) -> None:
        """Refuse the options that would have no effect on this kind of input."""
        every = {field.name for field in fields(self)}
        usual = {"populations", "only"} | (set() if kind is InputKind.SPECTRUM else {"individuals"})
        usual |= set() if kind.holds_trees or kind in (InputKind.SPECTRUM, InputKind.MS) else {"each_sample"}
        self._refuse(every - usual - _APPLY[kind], f"to {kind.value}")

    def check_applies_to_proteins(self) -> None:
        self._refuse(_APPLY[InputKind.ALIGNMENT] - {"max_loci", "partitions"}, "to proteins")

    def for_haplotypes(self, kind: InputKind) -> list[str]:
        """The options given that only haplotypes can obey. Any evidence can take some of a file's loci."""
        windows = set() if kind.holds_sequences else _WINDOWS
        return self._given({"ancestral", "ancestral_sample", *windows})

    def _given(self, names: set[str]) -> list[str]:
        given = [f.name for f in fields(self) if f.name in names and getattr(self, f.name) != f.default]
        return ["--unrooted" if name == "rooted" and not self.rooted else _flag(name) for name in given]

    def _refuse(self, names: set[str], case: str) -> None:
        flags = self._given(names)
        if len(flags) == 1:
            raise InputError(f"{flags[0]} does not apply {case}; leave it out")
        if flags:
            raise InputError(f"{' and '.join(flags)} do not apply {case}; leave them out")


_WINDOWS = {"loci", "genetic_map", "locus_rule", "locus_length", "spacing", "max_rate", "max_loci"}
_PLACED = {"all_contigs", "regions", "mask", "callable"}
_APPLY = {
    InputKind.VCF: {"ancestral", "ancestral_sample", "save_genotypes", "pool_sizes", *_PLACED, *_WINDOWS},
    InputKind.ALIGNMENT: {
        "ancestral",
        "ancestral_sample",
        "max_loci",
        "partitions",
        "save_genotypes",
        "regions",
        "mask",
        "callable",
    },
    InputKind.MS: {"ancestral", "max_loci"},
    InputKind.TREE_SEQUENCE: {"loci", "spacing", "max_loci", "rooted"},
    InputKind.GENE_TREES: {"rooted", "collapse_below", "keep_zero_branches", "copies"},
    InputKind.PLINK: {"save_genotypes", *_PLACED},
    InputKind.EIGENSTRAT: {"save_genotypes", *_PLACED},
    InputKind.ALLELE_COUNTS: {"save_genotypes", "pool_sizes"},
    InputKind.DADI_SNPS: {"save_genotypes", *_PLACED},
    InputKind.BEAGLE: {"save_genotypes", *_PLACED},
    InputKind.SYNC: {"save_genotypes", "pool_sizes", *_PLACED},
    InputKind.SAVED_GENOTYPES: _PLACED,
    InputKind.SPECTRUM: set(),
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
