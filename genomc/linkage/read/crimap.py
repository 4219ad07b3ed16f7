"""CRI-MAP `.gen` files: one stream of tokens, in which line breaks mean nothing."""

from pathlib import Path

from genomc.errors import Problem
from genomc.linkage.dataset import Dataset
from genomc.linkage.limits import check_size
from genomc.linkage.pedigree import FEMALE, MALE, UNKNOWN_SEX
from genomc.linkage.read.calls import AlleleCodes, assemble, index_alleles
from genomc.linkage.read.people import PersonRow, build_pedigree, parent_label
from genomc.linkage.read.text import fault, token_lines, whole_number

_SEX = {"0": FEMALE, "1": MALE, "3": UNKNOWN_SEX}
_OUT_OF_STEP = "Does the person before have too many or too few alleles, or is a family's size wrong?"


class _Tokens:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.line = 1
        self._lines = token_lines(path)
        self._tokens: list[str] = []
        self._next = 0

    def exhausted(self) -> bool:
        if self._next == len(self._tokens):
            self.line, self._tokens = next(self._lines, (self.line, []))
            self._next = 0
        return not self._tokens

    def take(self, count: int, what: str) -> list[str]:
        taken: list[str] = []
        while len(taken) < count:
            if self.exhausted():
                raise fault(
                    self.path, self.line, f"the file ends before {what}. Is it cut short, or a count wrong?"
                )
            more = self._tokens[self._next : self._next + count - len(taken)]
            self._next += len(more)
            taken += more
        return taken

    def count(self, what: str, hint: str) -> int:
        [token] = self.take(1, what)
        number = whole_number(token)
        if number is None:
            raise fault(self.path, self.line, f"expected {what}, not '{token}'. {hint}")
        return number


def read_crimap(path: Path) -> Dataset:
    """Counts of families and loci, the locus names, then each family's name, size and people.

    A person is id, mother, father, sex (0 female, 1 male, 3 unknown) and a pair of alleles for each locus.
    """
    tokens = _Tokens(path)
    hint = "A CRI-MAP file starts with the numbers of families and of loci."
    families, loci = tokens.count("the number of families", hint), tokens.count("the number of loci", hint)
    check_size(path.name, markers=loci)
    names = tokens.take(loci, "the last locus name")
    codes = AlleleCodes()
    rows: list[PersonRow] = []
    calls, problems = [], []
    for number in range(1, families + 1):
        [family] = tokens.take(1, f"family {number} of {families}")
        size = tokens.count(
            f"the size of family '{family}'", _OUT_OF_STEP if rows else "Is the number of loci right?"
        )
        check_size(path.name, markers=loci, people=len(rows) + size)
        for _ in range(size):
            person, dam, sire, sex = tokens.take(4, f"the end of family '{family}'")
            line = tokens.line
            if sex not in _SEX:
                message = (
                    f"the sex of '{person}' of family '{family}' is '{sex}', not 0 (female), "
                    "1 (male) or 3 (unknown)."
                )
                raise fault(path, line, f"{message} {_OUT_OF_STEP}")
            rows.append(PersonRow(line, family, person, parent_label(sire), parent_label(dam), _SEX[sex]))
            known = len(codes.labels)
            calls.append(codes.encode(tokens.take(2 * loci, f"the last allele of {rows[-1].name}")))
            problems += [
                Problem(
                    f"allele '{label}' of {rows[-1].name} is not a whole number. Write 0 for a missing one.",
                    tokens.line,
                )
                for label in codes.labels[known:]
                if whole_number(label) is None
            ]
    if not tokens.exhausted():
        message = (
            f"the file goes on after the {families} families that it declares. Correct the count at its top."
        )
        problems.append(Problem(message, tokens.line))
    people = build_pedigree(path.name, rows, problems)
    markers, genotypes, _ = index_alleles(path.name, names, codes, calls, [row.line for row in rows])
    return assemble(path.name, people, markers, genotypes, format="CRI-MAP")
