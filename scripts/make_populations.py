"""Write the bundled allele counts: python scripts/make_populations.py ../shared/data/mixture"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from genomc.mixture.frequencies import read_frequencies
from genomc.mixture.references import find_layout, is_reference_header, read_genotype
from genomc.tables import read_tables

TARGET = Path(__file__).parents[1] / "genomc/mixture/data/populations.json"
CREDIT = {
    "nist": "Counted from the revised NIST 1036 genotypes: Steffen et al. 2017.",
    "fbi": "The FBI's expanded population data: Moretti et al. 2016.",
}
NIST = {"AA": "african-american", "Asian": "asian", "Cauc": "caucasian", "Hisp": "hispanic"}
FBI = {"African Amer Bahamian Jamaican": "african-american-bahamian-jamaican"}


def nist_counts(path):
    table = read_tables(path, is_reference_header, "genotypes")[0]  # all 1,036; the other sheets repeat them
    counts = {f"nist-{name}": defaultdict(Counter) for name in NIST.values()}
    layout = find_layout(table)
    for _, cells in table.rows:
        population = counts[f"nist-{NIST[cells[table.column('Pop')]]}"]
        for locus, columns in layout.alleles.items():
            reading = read_genotype(locus, tuple(cells[column] for column in columns))
            assert reading.fault is None and reading.note is None, reading
            population[locus].update(reading.alleles)
    return {
        name: {locus: {str(allele): n[allele] for allele in sorted(n)} for locus, n in loci.items()}
        for name, loci in counts.items()
    }


def fbi_counts(path):
    counts = {}
    for population in read_frequencies(path):
        name = "fbi-" + FBI.get(population.name, population.name.lower().replace(" ", "-"))
        for locus, frequencies in population.frequencies.items():
            typed = population.sample_sizes[locus]
            copies = {str(allele): share * typed for allele, share in frequencies.items()}
            assert all(abs(n - round(n)) < 0.1 for n in copies.values()), (name, locus, copies)
            whole = {label: round(n) for label, n in copies.items()}
            if rest := typed - sum(whole.values()):
                whole["off ladder"] = rest
            counts.setdefault(name, {})[locus] = whole
    return counts


def main(data):
    counts = nist_counts(data / "frequencies/nist1036_genotypes.xlsx")
    counts |= fbi_counts(data / "frequencies/fbi_moretti2016.xlsx")
    populations = ",\n".join(
        f' "{name}": {{\n' + ",\n".join(f'  "{locus}": {json.dumps(n)}' for locus, n in loci.items()) + "\n }"
        for name, loci in counts.items()
    )
    TARGET.write_text(f'{{"version": 1, "credit": {json.dumps(CREDIT)},\n"counts": {{\n{populations}\n}}}}\n')


if __name__ == "__main__":
    main(Path(sys.argv[1]))
