"""Prepare every sample of every public export: python validation/read_mixture_files.py ../shared/data/mixture

Each is prepared as if it were alone in its file, which is the harder test of kit, cut and filter recognition.
"""

import sys
from collections import Counter
from pathlib import Path

from genomc.errors import InputError
from genomc.mixture import prepare_case, read_evidence
from genomc.mixture.populations import load_populations

NFI_THRESHOLDS = "B=95,G=140,Y=85,R=135,P=95"
FOLDERS = ["provedit/globalfiler", "provedit/identifiler_plus", "provedit/fusion6c", "nfi"]


def outcome(sample, **options):
    try:
        (run,) = prepare_case(sample, **options).replicates
    except InputError as error:
        return f"refused: {error.problems[0].message[:50]}"
    return f"{run.kit}, {'filtered' if run.stutter_filtered else 'unfiltered'}"


if __name__ == "__main__":
    populations = load_populations()
    for folder in FOLDERS:
        files = [
            path
            for path in sorted((Path(sys.argv[1]) / folder).iterdir())
            if path.stem[0].isdigit() or path.suffix == ".txt"
        ]
        options = {"frequencies": populations, "threshold": NFI_THRESHOLDS if folder == "nfi" else None}
        outcomes = Counter(outcome(sample, **options) for path in files for sample in read_evidence(path))
        print(f"{folder}, {len(files)} files: {dict(outcomes)}", flush=True)
