"""Checks of the genotypes against the pedigree, before any sampling."""

from genomc.linkage.dataset import Dataset
from genomc.linkage.screen.crosses import screen_cross
from genomc.linkage.screen.duplicates import screen_duplicates
from genomc.linkage.screen.markers import screen_markers
from genomc.linkage.screen.mendel import conflicting_markers, mendelian_error
from genomc.linkage.screen.parentage import screen_parentage

__all__ = ["mendelian_error", "screen_dataset"]


def screen_dataset(dataset: Dataset, *, strict: bool = False) -> Dataset:
    """Name the faults that would distort a map, and take them out of the data.

    Each is listed in the result's `findings` or `unplaced`. With `strict`, which is for a model without
    typing error, a child whose genotype its parents cannot give raises InputError instead.
    """
    if dataset.certain.any():
        dataset = screen_cross(dataset)
    if strict and (markers := conflicting_markers(dataset)).size:
        raise mendelian_error(dataset, markers)
    return screen_markers(screen_parentage(screen_duplicates(dataset)))
