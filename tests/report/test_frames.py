from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import coalkit
from coalkit.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
VCF, PANEL, GENES, TREE = (
    EXAMPLES / name for name in ("radseq.vcf.gz", "radseq.panel", "gene_trees.tre", "true_tree.tre")
)
OPTIONS = coalkit.InputOptions(populations=PANEL)
GENOTYPES = [VCF, "--populations", PANEL]
RUNS = {
    "infer": (
        [*GENOTYPES, "--outgroup", "Island", "--seed", 1],
        lambda: coalkit.infer(VCF, options=OPTIONS, outgroup="Island", seed=1),
    ),
    "date": (
        [*GENOTYPES, "--outgroup", "Island", "--seed", 1],
        lambda: coalkit.date(VCF, options=OPTIONS, outgroup="Island", seed=1),
    ),
    "fstats": (GENOTYPES, lambda: coalkit.fstats(VCF, options=OPTIONS)),
    "populations": ([VCF], lambda: coalkit.find_populations(VCF)),
    "sources": (
        [*GENOTYPES, "--target", "Coast", "--sources", "North,South"],
        lambda: coalkit.sources(VCF, options=OPTIONS, target="Coast", sources="North,South"),
    ),
    "prob": (
        [GENES, "--tree", TREE, "--seed", 1],
        lambda: coalkit.gene_tree_probabilities(GENES, tree=TREE, seed=1),
    ),
    "demography": (
        [EXAMPLES / "growing.fasta", "--seed", 1],
        lambda: coalkit.estimate_demography(EXAMPLES / "growing.fasta", seed=1),
    ),
}


@pytest.mark.parametrize("command", RUNS)
def test_frames_hold_what_the_files_do(command, tmp_path):
    arguments, function = RUNS[command]
    finished = CliRunner().invoke(main, [command, *map(str, arguments), "-o", str(tmp_path)])
    assert finished.exit_code == 0, finished.output
    frames = coalkit.data_frames(function())
    assert set(frames) == {path.stem for path in tmp_path.glob("*.tsv")}
    for name, frame in frames.items():
        written = pd.read_csv(tmp_path / f"{name}.tsv", sep="\t")
        assert (list(frame.columns), len(frame)) == (list(written.columns), len(written)), name
        for column in written.dropna(axis=1, how="all").select_dtypes("number"):
            assert pd.api.types.is_numeric_dtype(frame[column]), (name, column)
            expected = pytest.approx(written[column].tolist(), rel=0.01, abs=0.006, nan_ok=True)
            assert frame[column].tolist() == expected, (name, column)


def test_what_is_no_result_is_refused():
    with pytest.raises(TypeError, match="result"):
        coalkit.data_frames("result/")
