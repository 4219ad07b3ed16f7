"""The largest inputs that the map readers take, so that a larger one is refused before it fills memory."""

from genomc.errors import InputError

MAX_MARKERS = 200_000
MAX_PEOPLE = 100_000
MAX_GENOTYPES = 50_000_000
MAX_ALLELES = 256
MAX_TEXT_BYTES = 256 * 2**20
MAX_VCF_BYTES = 2**30  # unpacked


def check_size(source: str, *, markers: int = 0, people: int = 0) -> None:
    """Refuse a data set with too many markers, people, or genotypes (markers times people)."""
    for count, limit, what, remedy in (
        (markers, MAX_MARKERS, "markers", "Thin them, or give one chromosome at a time."),
        (people, MAX_PEOPLE, "people", "Keep the typed families only."),
        (markers * people, MAX_GENOTYPES, "genotypes", "Thin the markers, or give one chromosome at a time."),
    ):
        if count > limit:
            raise InputError(source, f"over the limit of {limit:,} {what}. {remedy}")
