"""Every parser reads a damaged file or refuses it with an InputError. verification/fuzz.py looks harder."""

import contextlib
import random

import pytest

from coalkit.errors import InputError
from harness.parsers import PARSERS, as_bytes, read


def damage(text, generator):
    characters = list(text)
    for _ in range(generator.randint(1, 4)):
        start = generator.randrange(len(characters) + 1)
        end = start + generator.choice([0, 0, 1, 1, 5, 1000])
        characters[start:end] = generator.choices(text + "\"'#[]();:,\t\n -0é", k=generator.randrange(3))
    return "".join(characters)


@pytest.mark.parametrize("name", PARSERS)
def test_seeded_damage(tmp_path, name):
    generator, path = random.Random(name), tmp_path / "input"
    for sample in PARSERS[name].samples:
        path.write_bytes(as_bytes(sample))
        assert read(name, path)
        for _ in range(60):
            path.write_bytes(as_bytes(damage(sample, generator)))
            with contextlib.suppress(InputError):
                read(name, path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("populations", b"#Yb\tb\n;\n,#"),
        ("vcf_genotypes", as_bytes(PARSERS["vcf"].samples[0]).replace(b"\n2\t1", b"\n\xb2\t1")),
    ],
)
def test_what_the_fuzzer_found_is_refused(tmp_path, name, content):
    (tmp_path / "input").write_bytes(content)
    with pytest.raises(InputError):
        read(name, tmp_path / "input")
