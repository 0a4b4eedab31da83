"""Groups a command's options by subject in its help."""

from typing import Any

import click

MAIN, OTHER = "Main options", "Other options"
SUBJECTS = {
    "Choosing the data": "populations each_sample only individuals all_contigs regions mask callable "
    "pool_sizes partitions save_genotypes skip_checks",
    "The model": "evidence method admixture unadmixed outgroup tree start clock min_length max_length "
    "migration",
    "Support and fit": "bootstrap best_trees check_fit correct_bias keep_outliers",
    "Gene trees": "rooted collapse_below keep_zero_branches copies max_polytomy",
    "Loci of haplotypes": "loci genetic_map locus_rule locus_length spacing max_rate max_loci ancestral "
    "ancestral_sample max_haplotypes",
    "Dates and scale": "mutation_rate generation_time sequence_length calibrate dates",
    OTHER: "",
    "Running": "seed threads scheduler",
    "Output": "output as_json force population_size help",
}
"""The names of the parameters under each heading, in the order of the headings."""


class Grouped(click.Command):
    def __init__(
        self, *arguments: Any, first: str = "", own: dict[str, str] | None = None, **settings: Any
    ) -> None:
        """`first` names the parameters that most users need. `own` has subjects of this command alone."""
        super().__init__(*arguments, **settings)
        self._subjects = {MAIN: first, **(own or {})}
        for heading, names in SUBJECTS.items():
            self._subjects.setdefault(heading, names)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {each.name: row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))}
        sections = {
            heading: [rows.pop(name) for name in names.split() if name in rows]
            for heading, names in self._subjects.items()
        }
        sections[OTHER] = list(rows.values())
        for heading, section in sections.items():
            if section:
                with formatter.section(heading):
                    formatter.write_dl(section)
