"""Kill a command at random moments, and check that each resumed run gives the digits of an unbroken one.

python validation/kill_and_resume.py mixture stain.csv --contributors 2 --references people.csv --seed 1
python validation/kill_and_resume.py batch cases.csv --seed 1
"""

import csv
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KILLS = 20


def files_of(folder):
    """The result and tables of a finished run, or of a batch and each of its cases, less the times taken."""
    found = {}
    for path in folder.rglob("result.json"):
        result = found[path.relative_to(folder)] = json.loads(path.read_bytes(), object_hook=untimed)
        for file in (path.parent / name for name in result["files"]):
            assert file.is_file()
            if file.suffix == ".csv":
                rows = csv.DictReader(file.read_text(encoding="utf-8").splitlines())
                found[file.relative_to(folder)] = list(map(untimed, rows))
    return found


def untimed(record):
    return {key: value for key, value in record.items() if key != "seconds"}


def main(arguments, scratch):
    command = [Path(sys.executable).with_name("genomc"), *arguments, "--json", "--out"]
    start = time.perf_counter()
    subprocess.run([*command, scratch / "whole"], stdout=subprocess.DEVNULL, check=True)
    seconds, whole = time.perf_counter() - start, files_of(scratch / "whole")
    rng, same = random.Random(1), 0
    for trial in range(KILLS):
        folder, moment = scratch / str(trial), rng.uniform(0, seconds)
        with subprocess.Popen([*command, folder], stdout=subprocess.DEVNULL) as process:
            time.sleep(moment)
            process.kill()
        left = sorted(path.name for path in folder.glob("*"))
        if "result.json" not in left:
            subprocess.run([*command, folder, "--resume"], stdout=subprocess.DEVNULL, check=True)
        agrees = files_of(folder) == whole
        same += agrees
        state = "finished" if "result.json" in left else ", ".join(left) or "nothing"
        print(
            f"killed at {moment:.1f} s of {seconds:.1f}, leaving {state}: {'same' if agrees else 'DIFFERENT'}"
        )
    print(f"{same} of {KILLS} gave the same digits")
    return same < KILLS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main([word for word in sys.argv[1:] if word != "--"], Path(scratch)))
