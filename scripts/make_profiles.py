"""Make the bundled laboratory profiles from the single-source runs of PROVEDIt.

python scripts/make_profiles.py ../shared/data/mixture/provedit [--reports DIR]
"""

import argparse
from dataclasses import replace
from pathlib import Path

from genomc.mixture.calibration.calibrate import calibrate
from genomc.mixture.profile_file import write_profile

BUNDLED = Path(__file__).parents[1] / "genomc" / "mixture" / "data" / "profiles"
CREDIT = "Data: PROVEDIt (Alfonse, Garrett, Lun, Duffy & Grgicak 2018)"
KITS = {
    "globalfiler": ("globalfiler", "15 s injections"),
    "identifiler-plus": ("identifiler_plus", "10 s injections"),
    "fusion6c": ("fusion6c", "15 s injections"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("provedit", type=Path)
    parser.add_argument("--reports", type=Path, help="a folder for each fit's report")
    arguments = parser.parse_args()
    for name, (folder, conditions) in KITS.items():
        runs = sorted((arguments.provedit / folder).glob("1p*.csv"))
        calibration = calibrate(runs, [arguments.provedit / "globalfiler" / "donors.csv"], name=name, seed=1)
        profile = replace(calibration.profile, about=f"{calibration.profile.about} {CREDIT}, {conditions}.")
        write_profile(profile, BUNDLED / f"{name}.toml")
        if arguments.reports:
            calibration.save(arguments.reports / f"{name}.toml", overwrite=True)
        print(name, profile.about, *calibration.warnings)


if __name__ == "__main__":
    main()
