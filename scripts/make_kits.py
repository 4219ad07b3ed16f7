"""Write the bundled kits: python scripts/make_kits.py ../shared/data/mixture

OSIRIS gives each ladder's rungs a length of its own (BP) that is right within a locus, but can be over 100
bases from where the locus runs. The window in which it looks for the ladder (the grid) is in measured sizes,
so a ladder outside its window is moved to the middle of it. Where PROVEDIt has runs, a line is fitted to
their sizes.
"""

import json
import statistics
import sys
from pathlib import Path
from xml.etree import ElementTree

from genomc.mixture.evidence import dye_letter, read_evidence
from genomc.mixture.spelling import is_autosomal, locus_name, read_allele

TARGET = Path(__file__).parents[1] / "genomc/mixture/data/kits.json"
CREDIT = (
    "Loci, dyes and ladders: NCBI OSIRIS (public domain). Sizes of globalfiler, identifiler-plus and "
    "fusion6c: measured on PROVEDIt (Alfonse, Garrett, Lun, Duffy & Grgicak 2018)."
)
KITS = {  # our name: OSIRIS's file, other names, PROVEDIt runs
    "globalfiler": ("GlobalFiler", ["GF"], "globalfiler/5p_030716ADG.csv"),
    "identifiler-plus": ("IdentifilerPlus", ["Identifiler", "IDPlus"], "identifiler_plus/3p_041916LEA.csv"),
    "fusion6c": ("PPFusion6C", ["PowerPlex Fusion 6C", "PPFusion6C", "F6C"], "fusion6c/2-5p.csv"),
    "fusion": ("PPFusion", ["PowerPlex Fusion", "PPFusion"], None),
    "ngm": ("NGM", [], None),
    "ngm-select": ("NGMSElect", [], None),
    "powerplex16": ("PowerPlex16", ["PP16"], None),
    "powerplex21": ("PowerPlex21", ["PP21"], None),
    "esi17": ("PowerPlex_ESI17", ["PowerPlex ESI 17"], None),
    "esx17": ("PowerPlex_ESX17", ["PowerPlex ESX 17"], None),
    "investigator24plex": (
        "Q_Investigator24plex",
        ["Qiagen Investigator 24plex", "Q Investigator 24plex", "Investigator 24plex QS", "24plex"],
        None,
    ),
}


def ladder_of(element, locus, samples):
    rungs = {
        read_allele(rung.findtext("Name")): float(rung.findtext("BP")) for rung in element.iter("Allele")
    }
    calls = (call for sample in samples for call in sample.loci[locus] if call.height > 200)
    measured = [(rungs[call.allele], call.size) for call in calls if call.allele in rungs]
    low, high = [float(part.text) for part in element.iter() if "Grid" in part.tag][:2]
    least, most = min(rungs.values()), max(rungs.values())
    if measured:
        slope, shift = statistics.linear_regression(*zip(*measured, strict=True))
    else:
        slope, shift = 1, 0 if low - 3 <= least and most <= high + 3 else (low + high - least - most) / 2
    return {str(allele): round(slope * size + shift, 2) for allele, size in rungs.items()}


def loci_of(path, samples):
    kit = ElementTree.parse(path).find("Kits/Set")
    dyes = {
        c.findtext("KitChannelNumber"): dye_letter(c.findtext("Color")) for c in kit.find("FsaChannelMap")
    }
    for element in kit.findall("Locus"):
        locus = locus_name(element.findtext("Name"))
        yield (
            locus,
            {
                "dye": dyes[element.findtext("Channel")],
                "repeat": int(element.findtext("CoreRepeatNumber", "4")),
                "ladder": ladder_of(element, locus, samples) if is_autosomal(locus) else {},
            },
        )


def main(data):
    kits = []
    for name, (file, aliases, runs) in KITS.items():
        samples = read_evidence(data / "provedit" / runs) if runs else []
        loci = loci_of(data / "kits" / f"{file}_LadderInfo.xml", samples)
        lines = ",\n".join(f'  "{locus}": {json.dumps(fields)}' for locus, fields in loci)
        kits.append(f' "{name}": {{"aliases": {json.dumps(aliases)}, "loci": {{\n{lines}\n }}}}')
    TARGET.write_text(f'{{"version": 1, "credit": "{CREDIT}",\n"kits": {{\n' + ",\n".join(kits) + "\n}}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
