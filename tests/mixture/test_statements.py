import math

import pytest

from genomc.mixture.alleles import Allele
from genomc.mixture.reporting.records import certain_alleles
from genomc.mixture.reporting.statements import in_words, power_explained, ratio_text, state
from genomc.mixture.results import Estimate, GenotypeProbability, LikelihoodRatio, PopulationLR


def lr(log10, upper_bound=None):
    population = PopulationLR(
        "local", Estimate(log10, 0.01), {}, (), {}, precise=True, upper_bound=upper_bound
    )
    return LikelihoodRatio(("Ann",), "Ann", "1 unknown", (population,))


@pytest.mark.parametrize(
    ("ratio", "text"),
    [
        (1, "1"),
        (9.99, "9.9"),
        (1000, "1,000"),
        (987_654, "980,000"),
        (3.49e6, "3.4 million"),
        (2.6e11, "260 billion"),
        (1.99e24, "1.9 × 10²⁴"),
        (0.042, "0.042"),
        (3.3e-9, "3.3 × 10⁻⁹"),
    ],
)
def test_a_ratio_has_two_digits_and_is_never_overstated(ratio, text):
    assert ratio_text(math.log10(ratio) + 1e-12) == text


@pytest.mark.parametrize(
    ("result", "supports", "strength", "words"),
    [
        (lr(4.5), "prosecution", "very strong", "about 31,000 times more probable if the prosecution"),
        (lr(-1.5), "defence", "moderate", "about 31 times more probable if the defence"),
        (lr(-400.0), "defence", "extremely strong", "1.0 × 10⁴⁰⁰ times more probable if the defence"),
        (
            lr(-17.5, -7.2),
            "defence",
            "extremely strong",
            "at least 10 million times more probable if the defence",
        ),
        (lr(0.02), "neither", "no", "about equally probable"),
        (lr(-math.inf), "defence", "extremely strong", "cannot be explained if the prosecution"),
    ],
)
def test_a_statement_is_about_the_results_and_names_the_side_that_they_support(
    result, supports, strength, words
):
    statement = state(result)
    assert (statement.supports, statement.strength) == (supports, strength)
    assert statement.sentence.startswith("The DNA results") and words in statement.sentence


def test_propositions_and_powers_are_put_in_words():
    assert in_words("Ann + Bo + 1 unknown") == "The DNA came from Ann, Bo and one unknown person."
    assert in_words("2 to 4 unknowns") == "The DNA came from two to four unknown people."
    assert in_words("Ann + 0 to 1 unknowns") == "The DNA came from Ann and up to one unknown person."
    assert power_explained("9.2 × 10²⁴") == "(10²⁴ is a 1 followed by 24 zeros.)"


def test_only_alleles_above_99_percent_go_to_a_database():
    a, b = Allele(8), Allele(9)

    def certain(*options):
        return certain_alleles(GenotypeProbability(*option) for option in options)

    assert certain(((a, b), 0.995), ((a, a), 0.005)) == [a, b]
    assert certain(((a, a), 0.6), ((a, None), 0.4)) == [a]
    assert certain(((a, a), 0.995)) == [a, a]
    assert certain(((a, a), 0.6), ((None, None), 0.4)) == []
