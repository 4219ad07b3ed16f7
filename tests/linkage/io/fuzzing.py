"""Seeded mutations of each kind of pedigree input. `validation/fuzz_map_readers.py` runs many more."""

import random
import re
from textwrap import dedent

from genomc.errors import InputError
from genomc.linkage import check_dataset, read_dataset, read_framework, screen_dataset
from tests.linkage.io.test_tables import F2
from tests.linkage.io.test_text_formats import DAT, GEN, MERLIN, POST, PRE
from tests.mixture.fuzzing import mutate

TOKENS = [
    "0",
    "1",
    "2",
    "3",
    "999",
    "-",
    ".",
    "x",
    "X",
    "A",
    "H",
    "M",
    "S9",
    "1/2",
    "./.",
    "0|1|1",
    "GT",
    "#",
    "<<",
]
VCF = """
    ##fileformat=VCFv4.2
    #CHROM POS ID REF ALT QUAL FILTER INFO FORMAT d1 d2 mum son girl
    1 5 . A G,T . PASS . GT 0/1 0/1 2|0 1/. ./.
    1 9 a A G . . . GT:AD:PL 0/0:9,0:0,3,30 . 0/1:5,5:50,0,50 1/1 ./.:.:.
    2 3 b A G . . . GT:AD 0/0:2,0 0/1:3,1 0/1:3,1 ./.:0,0 1/1:0,30
    X 7 c A G . . . GT:GL 1:-4,0 . 0/1:-4,0,-4 0:0,-3 0/1:-4,0,-4
"""
SAMPLES = "sample,id,dam,sire,sex\nd1,dad,,,M\nd2,dad,,,M\nson,son,mum,dad,M\ngirl,girl,mum,dad,F\n"
FAM = "f 1 0 0 1 -9\nf 2 0 0 2 -9\nf 3 1 2 1 -9\nf 4 1 2 2 -9\n"
PED = "f 1 0 0 1 1 A G C C\nf 2 0 0 2 1 A A C T\nf 3 1 2 1 1 A G T T\nf 4 1 2 2 1 0 0 C T\n"
BED = {"a.bed": "l\x1b\x01\x22\x6b", "a.bim": "1 s1 0 1 G A\nX . 0.5 2 1 2\n", "a.fam": FAM}
SHEET = "family,id,sire,dam,sex,M1,M2\nf,a,,,M,1/2,3/4\nf,b,,,F,1/1,3/5\nf,c,a,b,F,1/2,4/5\nf,d,a,b,M,1/1,\n"
PAIRED = "id,sire,dam,M,M.2,N_1,N_2\na,,,1,2,3,4\nb,,,1,1,3,5\nc,a,b,1,2,4,5\nd,a,a,1,1,0,0\n"
BY_MARKER = "marker,chr,pos,a,b,c\nm1,1,10,0,1,1\nm2,X,20,2,1,\n"

# The files of each kind, with the one to read first; then the one to mutate.
KINDS = {
    "LINKAGE pedigree": ({"a.pre": PRE, "a.dat": DAT}, "a.pre"),
    "LINKAGE post-makeped": ({"a.ped": POST, "a.dat": DAT}, "a.ped"),
    "LINKAGE parameters": ({"a.pre": PRE, "a.dat": DAT}, "a.dat"),
    "CRI-MAP": ({"a.gen": GEN}, "a.gen"),
    **{f"MERLIN {name[1:]}": ({"m.ped": "", **MERLIN}, name) for name in MERLIN},
    **{
        f"PLINK {name[1:]}": ({"a.ped": PED, "a.map": "1 s1 0 1\nX s2 0.5 2\n"}, name)
        for name in ("a.ped", "a.map")
    },
    **{f"PLINK {name[1:]}": (BED, name) for name in BED},
    "VCF": ({"a.vcf": VCF, "a_ped.csv": SAMPLES}, "a.vcf"),
    "pedigree table": ({"a.vcf": VCF, "a_ped.csv": SAMPLES}, "a_ped.csv"),
    "R/qtl": ({"a.csv": F2}, "a.csv"),
    "spreadsheet": ({"a.csv": SHEET}, "a.csv"),
    "spreadsheet of allele columns": ({"a.csv": PAIRED}, "a.csv"),
    "spreadsheet of marker rows": ({"a.csv": BY_MARKER, "people.txt": "a 0 0\nb 0 0\nc a b\n"}, "a.csv"),
    "framework": ({"frame.txt": "a 0\nb 1.5\nc 7\n"}, "frame.txt"),
}


def write_files(files, folder):
    """Write one kind's files, separated by tabs, and return the one to read."""
    for name, text in files.items():
        (folder / name).write_bytes(dedent(text).lstrip("\n").replace(" ", "\t").encode())
    return folder / next(iter(files))


def fuzz(kind, folder, count):
    """Read `count` mutated files of a kind, and return how many were refused. Any other failure is raised."""
    files, victim = KINDS[kind]
    main, refused = write_files(files, folder), 0
    original = (folder / victim).read_bytes().decode()
    pedigree = folder / "people.txt" if "people.txt" in files else None
    for seed in range(count):
        rng = random.Random(f"{kind} {seed}")
        pieces = re.split(r"([,\t\n:])", original)
        for _ in range(rng.randrange(3)):
            pieces[2 * rng.randrange((len(pieces) + 1) // 2)] = rng.choice(TOKENS)
        text = "".join(pieces)
        (folder / victim).write_bytes(mutate(text, rng) if rng.random() < 0.6 else text.encode())
        try:
            if kind == "framework":
                read_framework(main)
            elif seed % 2:
                check_dataset([main], pedigree)
            else:
                screen_dataset(
                    read_dataset(main, pedigree=pedigree, x_linked=seed % 4 == 0), strict=seed % 3 == 0
                )
        except InputError:
            refused += 1
        except Exception as error:
            error.add_note(f"{kind}, seed {seed}: {(folder / victim).read_bytes()[:2000]!r}")
            raise
    return refused
