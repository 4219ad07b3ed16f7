"""Seeded mutations of each kind of input file. `validation/fuzz_mixture_readers.py` runs many more."""

import io
import random
import re
import zipfile

import pandas as pd

from genomc.batch.manifest import read_manifest
from genomc.errors import InputError
from genomc.mixture.check import check_file
from genomc.mixture.database import read_database
from genomc.mixture.prepare import prepare_case
from genomc.mixture.profile_file import profile_toml, read_profile
from tests.mixture import files, twin

TOKENS = [
    *["", "0", "-1", "1e999", "1e-400", "nan", "9,3", "9.9", "199", "9" * 400, "٣", "²", "5%", "1,234", "%"],
    *["OL", "<", ">15", "X", "N", "Allele", "Marker", "Height 1", "TH01", "AMEL", "Panel", "Marker Name"],
    *['"', ",", ";", "\t", "\n", "\r", "\0", " ", "\ufeff", "<script>", "=1+1", "é"],
]


def mutate(text, rng):
    """A few edits of cells, lines and bytes."""
    for _ in range(rng.randint(1, 3)):
        pieces = text.splitlines(keepends=True) if rng.random() < 0.3 else re.split(r'([,\t\n"<>=])', text)
        pieces = pieces or [""]
        i, j = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        edits = [rng.choice(TOKENS), pieces[i] + rng.choice(TOKENS), "", pieces[j], pieces[i] * 2]
        pieces[i] = rng.choice(edits)
        text = "".join(pieces[: i + 1] if rng.random() < 0.05 else pieces)
    data = bytearray(text.encode())
    if data and rng.random() < 0.1:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def _workbook_parts():
    buffer = io.BytesIO()
    pd.read_csv(io.StringIO(files.WIDE_REFERENCES)).to_excel(buffer, index=False)
    with zipfile.ZipFile(buffer) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def fuzz(kind, folder, count):
    """Read `count` mutated files of a kind, and return how many were refused. Any other failure is raised."""
    evidence = files.write(folder, files.EVIDENCE, "evidence.csv")
    panels = files.write(folder, files.PANELS, "panels.txt")
    files.write(folder, files.BINS, "bins.txt")

    def case(**options):
        return prepare_case(**{"evidence": evidence, "threshold": 50, "kit": "globalfiler"} | options)

    name, text, read = {
        "evidence": ("a.csv", files.EVIDENCE, lambda path: case(evidence=path, threshold=None)),
        "references": ("a.csv", files.REFERENCES, lambda path: case(references=path)),
        "wide references": ("a.csv", files.WIDE_REFERENCES, lambda path: case(references=path)),
        "database": ("a.csv", files.REFERENCES, read_database),
        "wide database": ("a.csv", files.WIDE_REFERENCES, read_database),
        "workbook": ("a.xlsx", None, lambda path: case(references=path)),
        "frequencies": ("a.csv", files.FREQUENCIES, lambda path: case(frequencies=path)),
        "listed frequencies": ("a.csv", files.LISTED_FREQUENCIES, lambda path: case(frequencies=path)),
        "STRidER CSV": ("a.csv", files.STRIDER_CSV, lambda path: case(frequencies=path)),
        "STRidER XML": ("a.xml", files.STRIDER_XML, lambda path: case(frequencies=path)),
        "panels": ("panels.txt", files.PANELS, lambda path: case(kit=path)),
        "profile": ("a.toml", profile_toml(twin.OBSERVED), read_profile),
        "manifest": ("a.csv", files.MANIFEST, lambda path: read_manifest(path, {})),
        "bins": ("bins.txt", files.BINS, lambda _: case(kit=panels)),
    }[kind]
    parts = _workbook_parts() if text is None else {}
    path, refused = folder / name, 0
    for seed in range(count):
        rng = random.Random(f"{kind} {seed}")
        if text is None:
            victim = rng.choice([part for part in parts if "theme" not in part])
            with zipfile.ZipFile(path, "w") as archive:
                for part, data in parts.items():
                    archive.writestr(part, mutate(data.decode(), rng) if part == victim else data)
        else:
            path.write_bytes(mutate(text, rng))
        for reader in (check_file, read):
            try:
                reader(path)
            except InputError:
                refused += reader is read
            except Exception as error:
                error.add_note(f"{kind}, seed {seed}: {path.read_bytes()[:2000]!r}")
                raise
    return refused


KINDS = [
    *["evidence", "references", "wide references", "database", "wide database", "workbook"],
    *["frequencies", "listed frequencies", "STRidER CSV", "STRidER XML", "panels", "bins"],
    *["profile", "manifest"],
]
