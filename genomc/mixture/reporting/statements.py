"""Likelihood ratios in words. Every sentence is about the probability of the results, given a proposition."""

import math
import re
import unicodedata
from typing import NamedTuple

from genomc.mixture.results import LikelihoodRatio

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six")
_LARGE = {6: "million", 9: "billion"}
_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
# The scale of the ENFSI Guideline for Evaluative Reporting in Forensic Science (2015), by upper limit.
_ENFSI = {2: "no", 10: "weak", 100: "moderate", 1e3: "moderately strong", 1e4: "strong", 1e6: "very strong"}


class Statement(NamedTuple):
    """`ratio` is the LR to quote. `supports` is "prosecution", "defence" or "neither"."""

    ratio: str
    supports: str
    sentence: str
    strength: str  # on the ENFSI scale

    @property
    def verbal(self) -> str:
        if self.strength == "no":
            return "On the ENFSI scale they support neither proposition over the other."
        return f"On the ENFSI scale this is {self.strength} support for the {self.supports} proposition."


def state(lr: LikelihoodRatio) -> Statement:
    """The headline LR in words. Where only a bound on it is precise, the words give the bound."""
    value = lr.log10_lr
    if value == -math.inf:
        sentence = "The DNA results cannot be explained if the prosecution proposition is true."
        return Statement("0", "defence", sentence, "extremely strong")
    about = "about"
    if lr.headline.ceiling:
        value, about = lr.headline.ceiling, "at least"
    times = rounded(abs(value))
    if times == "1":
        sentence = "The DNA results are about equally probable whichever proposition is true."
        return Statement("1", "neither", sentence, "no")
    favoured, other = ("prosecution", "defence") if value > 0 else ("defence", "prosecution")
    sentence = (
        f"The DNA results are {about} {times} times more probable if the {favoured} proposition is true "
        f"than if the {other} proposition is true."
    )
    strength = next(
        (word for limit, word in _ENFSI.items() if abs(value) < math.log10(limit)), "extremely strong"
    )
    ratio = ratio_text(value) if about == "about" else f"under {_power(int(value))}"
    return Statement(ratio, favoured, sentence, strength)


def rounded(log10: float) -> str:
    """A number of 1 or more to two digits, rounded down so that no ratio is overstated."""
    exponent = math.floor(log10 + 1e-9)
    digits = math.floor(10 ** (log10 - exponent + 1) + 1e-6)
    if exponent >= 12:
        return f"{digits / 10:.1f} × {_power(exponent)}"
    unit = max((power for power in _LARGE if power <= exponent), default=0)
    return f"{digits * 10 ** (exponent - unit) / 10:,g} {_LARGE.get(unit, '')}".strip()


def power_explained(text: str) -> str:
    """For a reader who does not use powers of ten, what the one in `text` means."""
    power = re.search("10([⁰¹²³⁴-⁹]+)", text)
    return (
        f"({power[0]} is a 1 followed by {unicodedata.normalize('NFKC', power[1])} zeros.)" if power else ""
    )


def ratio_text(log10: float) -> str:
    """Any LR in few digits, for a table."""
    if log10 == -math.inf:
        return "0"
    if log10 >= 0:
        return rounded(log10)
    exponent = math.floor(log10)
    power = f"{math.floor(10 ** (log10 - exponent + 1)) / 10:.1f} × {_power(exponent)}"
    return f"{10**log10:.2g}" if log10 > -4 else power


def in_words(proposition: str) -> str:
    """`Ann + 2 unknowns` as a sentence."""
    return f"The DNA came from {people(proposition)}."


def people(proposition: str) -> str:
    return joined(
        [re.sub(r"^(?:([0-6]) to )?([0-6]) unknowns?$", _unknown_people, p) for p in proposition.split(" + ")]
    )


def lowest_bound(lr: LikelihoodRatio) -> float:
    """The lowest of the populations' lower bounds, which need not be that of the lowest LR."""
    return min(p.lower_bound for p in lr.by_population if p.lower_bound is not None)


def joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _power(exponent: int) -> str:
    return f"10{str(exponent).translate(_SUPERSCRIPTS)}"


def _unknown_people(match: re.Match[str]) -> str:
    least, most = int(match[1] or match[2]), int(match[2])
    before = (
        ""
        if least == most
        else "up to "
        if least == 0
        else f"{_NUMBERS[least]} {'or' if most == least + 1 else 'to'} "
    )
    return f"{before}{_NUMBERS[most]} unknown {'person' if most == 1 else 'people'}"
