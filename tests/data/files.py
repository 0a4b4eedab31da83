"""Small input files for tests."""

HEADER = """##fileformat=VCFv4.2
##FILTER=<ID=q10,Description="Low quality">
##INFO=<ID=AA,Number=1,Type=String,Description="Ancestral allele">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
"""


def record(position, calls, *, contig="1", ref="A", alt="G", filter="PASS", info=".", format="GT"):
    return "\t".join([contig, str(position), ".", ref, alt, ".", filter, info, format, *calls.split()])


def write_vcf(path, records, samples="a b c", header=""):
    columns = "\t".join(f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}".split())
    return write(path, HEADER + header + "\n".join([columns, *records]) + "\n")


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def rows(locus):
    return ["".join(".01"[allele + 1] for allele in site) for site in locus.alleles.tolist()]


def clades(gene_tree):
    """Each node's leaves, as a sorted tuple of taxa."""
    below = [[taxon] if taxon >= 0 else [] for taxon in gene_tree.taxon.tolist()]
    for node, parent in enumerate(gene_tree.parent[:-1].tolist()):
        assert parent > node
        below[parent] += below[node]
    return [tuple(sorted(leaves)) for leaves in below]
