"""Fuzz every reader of mixture input: python -m validation.fuzz_mixture_readers [FILES_PER_KIND]"""

import sys
import tempfile
import time
from pathlib import Path

from tests.mixture.fuzzing import KINDS, fuzz

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    for kind in KINDS:
        start = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            refused = fuzz(kind, Path(folder), count)
        seconds = time.process_time() - start
        print(f"{kind}: {count - refused:,} read, {refused:,} refused, in {seconds:.0f} s", flush=True)
