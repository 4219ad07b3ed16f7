"""Pedigrees and genotypes from the files that map makers have."""

from genomc.linkage.read.load import DataSource, is_map_file, read_dataset
from genomc.linkage.read.selection import MarkerList, find_markers, read_framework, read_marker_list

__all__ = [
    "DataSource",
    "MarkerList",
    "find_markers",
    "is_map_file",
    "read_dataset",
    "read_framework",
    "read_marker_list",
]
