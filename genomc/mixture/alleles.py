"""STR alleles as whole repeats and extra bases, never as floats."""

from typing import NamedTuple


class Allele(NamedTuple):
    """`9.3` is nine repeats and three bases."""

    repeats: int
    bases: int = 0

    def __str__(self) -> str:
        return f"{self.repeats}.{self.bases}" if self.bases else str(self.repeats)

    def length(self, repeat_length: int) -> int:
        return self.repeats * repeat_length + self.bases

    def shifted(self, repeats: int, bases: int, repeat_length: int) -> "Allele":
        """The allele so many repeats and bases longer: where a stutter of this one falls."""
        return Allele(*divmod(self.length(repeat_length) + repeats * repeat_length + bases, repeat_length))
