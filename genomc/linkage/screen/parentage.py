"""Wrong parents and swapped samples, told from typing error by how many markers conflict."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from genomc.errors import InputError
from genomc.linkage.dataset import Dataset, Finding
from genomc.linkage.pedigree import NO_PARENT
from genomc.linkage.screen.mendel import BOTH, DAM, SIRE, conflicts, recorded_trios
from genomc.linkage.wording import counted, listed

_PRIOR_WRONG = 0.005
_MOST_MARKERS = 3000
_MOST_NAMED = 40
# Conflicts from typing error, as a share of those that a stranger would show.
_ERROR_SHARE = (0.01, 0.4)


class _Judge:
    """Likelihood ratios of 'a stranger' against 'the true child, with typing errors', for any trios."""

    def __init__(self, dataset: Dataset, trios: NDArray[np.intp]) -> None:
        self._dataset = dataset
        self._markers = np.arange(0, len(dataset.markers), 1 + len(dataset.markers) // _MOST_MARKERS)
        self.found, expected, agreement = self._totals(trios)
        right = np.ones_like(expected)
        for _ in range(20):
            share = (right * self.found).sum(axis=1) / np.maximum((right * expected).sum(axis=1), 1e-9)
            self._error_share = np.clip(share, *_ERROR_SHARE)[:, None]
            odds = self._log_ratio(self.found, expected, agreement) + logit(_PRIOR_WRONG)
            right = np.broadcast_to(expit(-odds.max(axis=0)), odds.shape)
        self.wrong = (odds > logit(0.95)) & (self.found >= 3)
        self.tested = expected >= 2

    def fits(self, trios: NDArray[np.intp], test: int) -> NDArray[np.bool_]:
        """Whether the data clearly favour each trio over a stranger."""
        return self._log_ratio(*self._totals(trios))[test] < np.log(1e-3)

    def _totals(self, trios: NDArray[np.intp]) -> NDArray[np.float64]:
        """(3, test, trio): conflicts, a stranger's expected conflicts, and log chance of the agreements."""
        totals = np.zeros((3, 3, len(trios)))
        for _, found, chance in conflicts(self._dataset, trios, self._markers):
            totals += [found.sum(axis=1), chance.sum(axis=1), (np.log1p(-chance) * ~found).sum(axis=1)]
        return totals

    def _log_ratio(
        self, found: NDArray[np.float64], expected: NDArray[np.float64], agreement: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        return (
            agreement
            - found * np.log(self._error_share)
            + self._error_share * np.maximum(expected - found, 0)
        )


def screen_parentage(dataset: Dataset) -> Dataset:
    """Untype a parent whom most children contradict, and detach other children who do not fit."""
    trios = recorded_trios(dataset)
    trios = trios[~dataset.certain[trios[:, 0]]]
    judge = _Judge(dataset, trios)
    if not judge.wrong.any():
        return dataset
    labels, size = dataset.pedigree.labels, len(dataset.pedigree)
    against, tested = (
        np.bincount(trios[:, 1:][flags[[SIRE, DAM]].T], minlength=size)
        for flags in (judge.wrong, judge.tested | judge.wrong)
    )
    misfit = np.isin(np.arange(size), trios[judge.wrong[SIRE] & judge.wrong[DAM], 0])
    impostors = np.flatnonzero((against + misfit >= 2) & (2 * against > tested) & ~dataset.certain)
    findings = []
    for parent in impostors:
        message = (
            f"'{labels[parent]}' does not fit {counted(against[parent], 'child', 'children')} of "
            f"{tested[parent]}: "
            "a wrong parent or a swapped sample. Its genotypes were left out."
        )
        findings.append(Finding("wrong parent", message, people=(labels[parent],)))
    if impostors.size:
        dataset = dataset.untype(impostors)
        judge = _Judge(dataset, trios)

    suspects = np.flatnonzero(judge.wrong.any(axis=0))
    if suspects.size > max(5, judge.tested[BOTH].sum() / 4):
        message = (
            f"{suspects.size} of {counted(len(trios), 'child', 'children')} do not fit their recorded "
            "parents: "
            f"{listed(labels[child] for child in trios[suspects, 0])}. "
            "Are the rows or the sample names out of step?"
        )
        raise InputError(dataset.sources[0].name if dataset.sources else "the genotypes", message)
    findings += [_describe(dataset, judge, trios, suspect, suspects) for suspect in suspects.tolist()]
    sire, dam = dataset.pedigree.sire.copy(), dataset.pedigree.dam.copy()
    sire[trios[suspects, 0]] = dam[trios[suspects, 0]] = NO_PARENT
    return replace(dataset, pedigree=replace(dataset.pedigree, sire=sire, dam=dam)).with_findings(*findings)


def _describe(
    dataset: Dataset, judge: _Judge, trios: NDArray[np.intp], suspect: int, suspects: NDArray[np.intp]
) -> Finding:
    labels = dataset.pedigree.labels
    child, sire, dam = (labels[person] for person in trios[suspect])
    wrong = judge.wrong[:, suspect]
    test = BOTH if wrong[SIRE] == wrong[DAM] else SIRE if wrong[SIRE] else DAM
    whom = (f"sire '{sire}'", f"dam '{dam}'", f"parents '{sire}' and '{dam}'")[test]
    kind, cause = "wrong parent", "a wrong parent or a swapped sample"
    others = [(sire,), (dam,), (sire, dam)][test]
    if suspects.size <= _MOST_NAMED:
        # Each suspect's genotypes in this child's place, and this child's in theirs.
        here, there = np.repeat(trios[[suspect]], suspects.size, axis=0), trios[suspects]
        here[:, 0], there[:, 0] = there[:, 0], trios[suspect, 0]
        if (partners := trios[suspects[judge.fits(here, BOTH) & judge.fits(there, BOTH)], 0]).size:
            kind, others = "swapped sample", tuple(labels[person] for person in partners)
            cause = f"its sample is probably swapped with that of {listed(others)}"
        elif test != BOTH:
            candidates = np.setdiff1d(trios[:, 1 + test], trios[suspect, :1])[:2000]
            tried = np.repeat(trios[[suspect]], candidates.size, axis=0)
            tried[:, 1 + test] = candidates
            if (better := candidates[judge.fits(tried, test) & judge.fits(tried, BOTH)]).size:
                cause = (
                    f"a likely wrong parent; it would fit {listed((labels[person] for person in better), 3)}"
                )
    message = (
        f"'{child}' conflicts with its {whom} at {counted(int(judge.found[test, suspect]), 'marker')}: "
        f"{cause}. "
        "Its descent from them was left out."
    )
    return Finding(kind, message, people=(child, *others))
