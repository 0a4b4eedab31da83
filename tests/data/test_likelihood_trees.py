"""Gene trees from alignments of DNA and of proteins, the choice of that route, and grossly long branches."""

import logging
import random
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize

import coalkit
from coalkit import InputError, InputOptions, parse_newick
from coalkit.data.trees.long_branches import _stems
from coalkit.formats.alignments.alignment import Alignment
from coalkit.formats.alignments.loci import read_loci
from coalkit.models.gene_tree import FIRM, GeneTree
from coalkit.phylogeny.dna_trees import dna_tree
from coalkit.phylogeny.genealogy import from_children
from coalkit.phylogeny.margins import HOPELESS, interchange_margins
from coalkit.phylogeny.pruning import partials_of
from coalkit.phylogeny.sites import find_patterns
from coalkit.phylogeny.substitution import rate_table
from coalkit.phylogeny.tree_search import build_tree, prune_unclocked
from harness.estimated_trees import alignments_on, simulate_study, write_alignments
from harness.simulated import clade_lengths, random_tree, wrong_splits
from harness.species import alignments_of, simulate_species

QUICK = {"seed": 1, "threads": 1, "bootstrap": 0, "admixture": 0}
SPECIES = parse_newick("(((A:2,B:2):2,(C:2,D:2):2):2,O:6);")
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
PRUNED = "gene tree leaves left out: on grossly long branches"


def gene_tree(*sequences):
    letters = np.frombuffer("".join(sequences).encode(), np.uint8).reshape(len(sequences), -1)
    return dna_tree(Alignment(tuple(map(str, range(len(sequences)))), letters))


def loci(individuals=1, rate=0.005, count=30):
    genealogies = coalkit.simulate_gene_trees(SPECIES, haplotypes=individuals, num_loci=count, seed=1)
    return alignments_on(genealogies, 500, rate, 1)


def infer(folder, alignments, **settings):
    write_alignments(folder / "loci", alignments)
    panel = {name: name.rpartition("_")[0] for each in alignments for name in each}
    return coalkit.infer(folder / "loci", populations=panel, **QUICK | settings)


@pytest.mark.parametrize(("for_it", "against", "odds"), [(8, 0, [FIRM]), (3, 3, [0]), (0, 0, [])])
def test_a_branch_is_firm_only_if_its_sites_outnumber_those_of_its_rivals(for_it, against, odds):
    columns = ["AAAA", "CCCC", "GGGG", "TTTT"] * 20 + ["AAGG"] * for_it + ["AGAG"] * against
    tree = gene_tree(*map("".join, zip(*columns, strict=True)))
    assert tree.log_odds[:-1][tree.taxon[:-1] < 0] == pytest.approx(odds, abs=0.5)


@pytest.mark.parametrize("height", [4, 60])
def test_gene_trees_are_as_long_as_the_truth_even_near_saturation(height):
    truth = simulate_species(4, height, 100, 3, lineages=2).gene_trees
    found = [gene_tree(*each.values()) for each in alignments_of(truth, 500, 3)]
    found_length, true_length = (sum(np.nansum(each.length) for each in trees) for trees in (found, truth))
    assert found_length == pytest.approx(true_length, rel=0.06)


def test_a_margin_is_what_the_better_interchange_loses_when_its_lengths_are_fitted():
    rows = simulate_study(7, 1, 300, 1, height=2, rate=0.03, seed=2).alignments[0]
    letters = np.array([list(each.encode()) for each in rows.values()], dtype=np.uint8)
    sites, rates = find_patterns(Alignment(tuple(rows), letters)), rate_table(4)
    tree, model = build_tree(sites, rates, np.random.default_rng(1))

    def best(children):
        partials, topology = partials_of(sites, 4), from_children(children, np.zeros(len(children)))
        return -minimize(
            lambda length: -prune_unclocked(partials, rates, model, topology, length / 100),
            100 * tree.length + 0.1,
            bounds=[(1e-6, 300)] * len(children),
        ).fun

    margins = interchange_margins((tree, model), sites, rates)
    assert (margins[tree.upwards()[:-2]] < HOPELESS).any()
    for node in tree.upwards()[:-2]:
        parent, side = np.argwhere(tree.children == node)[0]
        rivals = [tree.children.copy() for _ in range(2)]
        for child, rival in enumerate(rivals):
            rival[node, child], rival[parent, 1 - side] = rival[parent, 1 - side], rival[node, child]
        # The twin fits every length, and not only the five nearest.
        expected = best(tree.children) - max(map(best, rivals))
        assert min(margins[node], HOPELESS) == pytest.approx(min(expected, HOPELESS), abs=0.3, rel=0.15)


@pytest.mark.parametrize("tips", [2, 3, 5])
def test_a_tip_s_length_is_its_own_substitutions_for_each_site(tips):
    sequences = [list("ACGT" * 500) for _ in range(tips)]
    for tip, sequence in enumerate(sequences):
        sequence[100 * tip : 100 * tip + 16 * (tip + 1) : 4] = "G" * 4 * (tip + 1)
    tree = gene_tree(*map("".join, sequences))
    expected = 4 * np.arange(1, tips + 1) / 2000
    assert tree.parent.tolist() == [tips] * tips + [-1]
    assert tree.length[:-1].sum() == pytest.approx(expected.sum(), rel=0.1)
    assert tips == 2 or tree.length[:-1] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("individuals", "rate", "is_of_species"), [(1, 0.001, True), (2, 0.003, True), (2, 0.0003, False)]
)
def test_alignments_of_species_get_likelihood_trees(tmp_path, individuals, rate, is_of_species):
    alignments = loci(individuals, rate)
    result = infer(tmp_path, alignments)
    assert (result.plan.evidence_reason == "the alignments are of species") == is_of_species
    forced = infer(tmp_path, alignments, evidence="gene-trees")
    assert forced.evidence == "gene trees" and wrong_splits(forced.tree, SPECIES) == 0


def test_a_gappy_taxon_does_not_switch_the_method(tmp_path):
    alignments = [each | {"B_1": each["B_1"][:40].ljust(500, "-")} for each in loci()]
    assert infer(tmp_path, alignments).evidence == "gene trees"


def test_gene_trees_are_forced_only_on_alignments():
    with pytest.raises(InputError, match="needs alignments"):
        coalkit.infer(Path(__file__).parents[2] / "examples" / "haplotypes.vcf.gz", evidence="gene-trees")


def test_masked_columns_are_not_used(tmp_path):
    (tmp_path / "mask.bed").write_text("".join(f"{number}.fasta\t0\t100\n" for number in range(30)))
    alignments = loci()
    masked = infer(tmp_path, alignments, options=InputOptions(mask=tmp_path / "mask.bed"))
    trimmed = infer(tmp_path, [{name: bases[100:] for name, bases in each.items()} for each in alignments])
    assert masked.newick == trimmed.newick


def test_the_saved_gene_trees_give_the_same_tree_again(tmp_path):
    study = simulate_study(6, 1, 500, 60, height=5, rate=0.01, seed=4)
    result = infer(tmp_path, study.alignments)
    coalkit.write_inference(result, tmp_path / "out")
    panel = {f"{name}_1": name for name in result.populations}
    again = coalkit.infer(tmp_path / "out" / "gene_trees.tre", populations=panel, **QUICK)
    assert len(result.gene_trees) == 60 and wrong_splits(result.tree, study.species_tree) == 0
    assert wrong_splits(again.tree, result.tree) == 0
    assert again.log_likelihood == pytest.approx(result.log_likelihood, abs=3)


def test_a_contaminant_is_pruned_and_named_but_a_distant_outgroup_is_not(tmp_path):
    distant = parse_newick("(((A:2,B:2):2,(C:2,D:2):2):30,O:34);")
    alignments = alignments_on(
        coalkit.simulate_gene_trees(distant, haplotypes=1, num_loci=30, seed=1), 500, 0.003, 1
    )
    alignments[7]["C_1"] = alignments[8]["C_1"]
    result = infer(tmp_path, alignments)
    assert result.summary[PRUNED] == 1 and any("'C in 7.fasta'" in each for each in result.warnings)


@pytest.mark.parametrize("seed", range(5))
def test_a_stem_is_the_longest_branch_with_few_leaves_on_the_leaf_s_side(seed):
    tree = random_tree(12, 1, seed)
    length = np.append(np.random.default_rng(seed).exponential(size=22), np.nan)
    everyone, sides = frozenset(tree.leaf_names()), {}
    for clade, own in clade_lengths(coalkit.Tree(tree.parent, length, tree.label)).items():
        side = min(clade, everyone - clade, key=len)
        sides[side] = sides.get(side, 0) + own
    expected = [
        max(own for side, own in sides.items() if name in side and len(side) <= 3)
        for name in tree.leaf_names()
    ]
    taxon = np.where(tree.is_leaf(), 0, -1)
    assert _stems(GeneTree(tree.parent, taxon, taxon < 0, None, length))[:12] == pytest.approx(expected)


def test_two_fast_species_are_not_drawn_together(tmp_path):
    tree = parse_newick("(((A:4,B:4):0.5,(C:4,D:4):0.5):4,O:8.5);")
    genealogies = [
        coalkit.Tree(each.parent, each.length * np.where(np.isin(each.label, ["A", "C"]), 6, 1), each.label)
        for each in coalkit.simulate_gene_trees(tree, haplotypes=1, num_loci=200, seed=1)
    ]
    result = infer(tmp_path, alignments_on(genealogies, 500, 0.003, 1), outgroup="O")
    assert wrong_splits(result.tree, tree) == 0


def as_proteins(alignment):
    """Two bases to a letter, which keeps the signal of the tree."""
    return {
        name: "".join(
            AMINO_ACIDS[4 * "ACGT".index(a) + "ACGT".index(b)]
            for a, b in zip(bases[::2], bases[1::2], strict=True)
        )
        for name, bases in alignment.items()
    }


def test_proteins_give_the_species_tree(tmp_path, caplog):
    pytest.importorskip("veryfasttree")
    alignments = [as_proteins(each) for each in loci(rate=0.02, count=12)]
    alignments[0]["B_1"] = alignments[0]["A_1"]
    alignments[1] = {name: alignments[1][name] for name in ("A_1", "O_1")}
    with caplog.at_level(logging.INFO):
        result = infer(tmp_path, alignments)
    assert "the sequences are proteins" in caplog.text and wrong_splits(result.tree, SPECIES) == 0
    with pytest.raises(InputError, match="looks like protein"):
        infer(tmp_path, alignments, evidence="frequencies")
    with pytest.raises(InputError, match="is DNA, and others"):
        infer(tmp_path, [*alignments, loci(count=1)[0]])


@pytest.mark.parametrize("seed", range(10))
def test_proteins_are_read_alike_from_every_format(tmp_path, seed):
    stream = random.Random(seed)
    rows = {name: "".join(stream.choices(AMINO_ACIDS + "X-?*BZ", k=40)) for name in ("one", "two", "three")}
    table = "".join(f"{name} {stream.choice([row, row.lower()])}\n" for name, row in rows.items())
    texts = [
        "".join(f">{name}\n{row[:25]}\n{row[25:]}\n" for name, row in rows.items()),
        f"3 40\n{table}",
        f"#NEXUS\nbegin data; dimensions ntax=3 nchar=40; format datatype=protein; matrix\n{table};\nend;\n",
    ]
    expected = "".join(rows.values()).translate(str.maketrans("?*BZ", "XXXX"))
    for text in texts:
        (tmp_path / "locus").write_text(text)
        (locus,) = read_loci([tmp_path / "locus"], are_proteins=True)
        assert (locus.alignment.names, locus.alignment.letters.tobytes().decode()) == (tuple(rows), expected)
