"""Fuzz every reader of pedigree input: python -m validation.fuzz_map_readers [FILES_PER_KIND [KIND...]]"""

import sys
import tempfile
import warnings
from pathlib import Path

from tests.linkage.io.fuzzing import KINDS, fuzz

if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    for kind in sys.argv[2:] or KINDS:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{kind}: {fuzz(kind, Path(folder), count):,} of {count:,} refused", flush=True)
