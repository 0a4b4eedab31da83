"""Each parser with small valid files, for fuzzing and for the tests of damaged files."""

import importlib
from typing import NamedTuple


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
_LOCI = [
    "2 4\nx^a ACGT\ny^b ACGA\n\n2 3\nx^a ACG\ny^b ACC\n",
    "a ACGT\nb ACGA\n//   -|0|\na ACGT\n//    |1|\n",
    _ALIGNMENTS[2]
    + "begin sets;\ncharset x = 1-2;\ncharset y = 3-.\\2 4;\ncharpartition p = 1:x, 2:y;\nend;\n",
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
    "loci": Parser("formats.loci", "read_file_loci", _LOCI),
    "rate_matrix": Parser(
        "formats.rate_matrix", "read_rate_matrix", [",a,b\na,-1,1\nb,2,-2\n", "1\n2 3\n\n0.2 0.3 0.5\n"]
    ),
    "vcf": Parser("data.haplotypes.reading", "read_haplotypes", [_VCF.format(_VCF_HEADER), _VCF.format("")]),
    "input_kind": Parser("formats.input_kind", "input_kind", [_NEWICK, _NEXUS, _MS, *_ALIGNMENTS]),
}


def read(name, path):
    parser = PARSERS[name]
    function = getattr(importlib.import_module(f"coalkit.{parser.module}"), parser.function)
    return function(path, **parser.options or {})
