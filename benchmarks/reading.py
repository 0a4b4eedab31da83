"""CPU time to read trees, on one core: python -m benchmarks.reading"""

import random
import tempfile
import time
from pathlib import Path

from coalkit.data.trees.reading import read_gene_trees
from coalkit.formats.trees.newick import parse_newick

NUM_TREES = 10_000


def random_newick(num_leaves, generator, lengths):
    def branch():
        return f":{generator.random():.6f}" if lengths else ""

    parts = [f"p{leaf}" for leaf in range(num_leaves)]
    while len(parts) > 1:
        generator.shuffle(parts)
        parts.append(f"({parts.pop()}{branch()},{parts.pop()}{branch()})")
    return parts[0] + ";\n"


def microseconds_a_tree(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times) / NUM_TREES * 1e6


def main():
    generator = random.Random(1)
    small = [random_newick(16, generator, lengths=False) for _ in range(NUM_TREES)]
    large = [random_newick(40, generator, lengths=True) for _ in range(NUM_TREES)]

    def from_file(trees):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trees")
            path.write_text("".join(trees))
            return microseconds_a_tree(
                lambda: read_gene_trees(path, populations=None, rooted=None, default_rooted=False)
            )

    print("| work | target | microseconds a tree |\n|---|---|---|")
    parsing = microseconds_a_tree(lambda: list(map(parse_newick, small)))
    print(f"| 16 leaves, text to tree | about 40 | {parsing:.0f} |")
    print(f"| 16 leaves, file to gene tree | 100 | {from_file(small):.0f} |")
    print(f"| 40 leaves with lengths, file to gene tree | | {from_file(large):.0f} |")


if __name__ == "__main__":
    main()
