"""Which markers are X-linked, and one way to write a male's single allele.

Files say so by a flag, by a chromosome's name, by a dummy second allele in males, or not at all.
"""

from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, logsumexp

from genomc.linkage.dataset import MISSING, Dataset, Finding, Marker, genotype_alleles, heterozygous
from genomc.linkage.pedigree import FEMALE, MALE, UNKNOWN_SEX
from genomc.linkage.read.calls import normalise_calls
from genomc.linkage.wording import counted, listed

_USUAL_DUMMY = "999"
_MISTYPED_AS_HETEROZYGOTE = 0.02
# The share of a chromosome's (or a file's) markers that are X-linked, and its prior: most often none.
_SHARES = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3, 0.9, 1])
_SHARE_PRIOR = np.array([0.95, 0.005, 0.005, 0.005, 0.005, 0.005, 0.005, 0.02])


def settle_sex_linkage(dataset: Dataset, *, declared: bool) -> Dataset:
    """Flag the X-linked markers, and write each male there as a homozygote."""
    dataset, with_dummy = _remove_dummy(dataset)
    if not declared and not with_dummy.any():
        dataset = _set_aside_unmappable(dataset)
        with_dummy = np.zeros(len(dataset.markers), dtype=bool)
    said = np.array([declared or marker.x_linked for marker in dataset.markers], dtype=bool)
    evidence = _log_bayes_factor(dataset, MALE)
    # In a file that writes a dummy allele, a marker without it is diploid in males.
    diploid = said & ~with_dummy & (with_dummy.any() | (evidence < np.log(0.01)))
    on_x = with_dummy if with_dummy.any() else (said & ~diploid) | _looks_sex_linked(dataset, evidence)

    notes, findings = list(dataset.notes), list(dataset.findings)
    if names := tuple(compress(dataset.names, on_x & ~said)):
        why = (
            "males carry a dummy second allele"
            if with_dummy.any()
            else "males are almost never heterozygous, though females are"
        )
        message = f"Mapped {counted(len(names), 'marker')} as X-linked, because {why}: {listed(names)}."
        findings.append(Finding("X-linked", message, markers=names))
    if names := tuple(compress(dataset.names, diploid)):
        message = (
            f"Mapped {counted(len(names), 'marker')} as pseudoautosomal, "
            f"because males have two alleles there: {listed(names)}."
        )
        findings.append(Finding("pseudoautosomal", message, markers=names))
    markers = tuple(
        marker if marker.x_linked == flag else replace(marker, x_linked=flag)
        for marker, flag in zip(dataset.markers, on_x.tolist(), strict=True)
    )
    dataset = replace(dataset, markers=markers, notes=tuple(notes), findings=tuple(findings))
    return _make_males_hemizygous(dataset, np.flatnonzero(on_x)) if on_x.any() else dataset


def _set_aside_unmappable(dataset: Dataset) -> Dataset:
    """Sex-linked markers that the user must first declare or recode."""
    checks = [
        (FEMALE, "Z", "To map them, give them alone, with the sexes and the sire and dam columns swapped.")
    ]
    if dataset.certain.any():
        checks.append((MALE, "X", "To map them, write X as their chromosome."))
    for single, chromosome, remedy in checks:
        undeclared = np.array([not marker.x_linked for marker in dataset.markers], dtype=bool)
        found = undeclared & _looks_sex_linked(dataset, _log_bayes_factor(dataset, single))
        if names := tuple(compress(dataset.names, found)):
            message = (
                f"Left out {counted(len(names), 'marker')} that look {chromosome}-linked: {listed(names)}. "
                f"{remedy}"
            )
            dataset = dataset.set_aside(found, f"looks {chromosome}-linked")
            dataset = dataset.with_findings(Finding(f"{chromosome}-linked", message, markers=names))
    return dataset


def _log_bayes_factor(dataset: Dataset, single: int) -> NDArray[np.float64]:
    """For each marker, the evidence that the sex `single` has one copy, from how often each is heterozygous.

    At an autosomal marker the sexes share one unknown rate; with one copy, only an error is heterozygous.
    """
    pedigree = dataset.pedigree

    def count(people: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        calls = dataset.genotypes[:, people & ~dataset.certain]
        mixed = heterozygous(calls).sum(axis=1)
        return mixed, (calls[..., 0] != MISSING).sum(axis=1) - mixed

    (het, hom), (other_het, other_hom) = (
        count(pedigree.sex == single),
        count(pedigree.sex == MALE + FEMALE - single),
    )
    one_copy = het * np.log(_MISTYPED_AS_HETEROZYGOTE) + hom * np.log1p(-_MISTYPED_AS_HETEROZYGOTE)
    evidence = (
        one_copy + betaln(1 + other_het, 1 + other_hom) - betaln(1 + het + other_het, 1 + hom + other_hom)
    )
    # A marker at which hardly anyone is heterozygous says nothing. Nor does one in a sire who is: next to
    # the sex-determining locus, his sons get one of his alleles and his daughters the other.
    parent_het, parent_hom = count(
        (pedigree.sex == single) & np.isin(np.arange(len(pedigree)), pedigree.parents)
    )
    telling = (other_het > 0.1 * (other_het + other_hom)) & (parent_het <= parent_hom)
    return np.where(telling, evidence, np.minimum(evidence, 0))


def _looks_sex_linked(dataset: Dataset, evidence: NDArray[np.float64]) -> NDArray[np.bool_]:
    chromosomes = np.array([marker.chromosome or "" for marker in dataset.markers])
    order = np.argsort(chromosomes, kind="stable")
    found = np.zeros(order.size, dtype=bool)
    for members in np.split(order, np.flatnonzero(chromosomes[order][1:] != chromosomes[order][:-1]) + 1):
        if evidence[members].max(initial=0) > 0:
            found[members] = _pool_evidence(evidence[members])
    return found


def _pool_evidence(evidence: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Markers borrow strength: where most are X-linked, a weakly typed one probably is too."""
    with np.errstate(divide="ignore"):
        x_linked = np.log(_SHARES)[:, None] + evidence
        either = np.logaddexp(x_linked, np.log1p(-_SHARES)[:, None])
    share = np.log(_SHARE_PRIOR) + either.sum(axis=1)
    share = np.exp(share - logsumexp(share))
    return (share[0] < 0.001) & (share @ np.exp(x_linked - either) > 0.9)


def _remove_dummy(dataset: Dataset) -> tuple[Dataset, NDArray[np.bool_]]:
    """Take out the allele that CRI-MAP users give every male for his Y chromosome.

    It must be 999 or the same at most markers: one allele that only males carry may be a real Y allele.
    """
    male, female = (dataset.pedigree.sex == sex for sex in (MALE, FEMALE))
    candidates = {}
    for index, marker in enumerate(dataset.markers):
        if len(marker.alleles) > 2 or _USUAL_DUMMY in marker.alleles:
            calls = dataset.genotypes[index]
            males, females = (calls[sex & (calls[:, 0] != MISSING)] for sex in (male, female))
            if males.size and females.size:
                allele = int(np.bincount(males[males != MISSING]).argmax())
                once = ((males == allele).sum(axis=1) == 1).mean()
                if once >= 0.9 and (females == allele).any(axis=1).mean() <= 0.05:
                    candidates[index] = marker.alleles[allele], len(males)
    votes = Counter(label for label, _ in candidates.values())
    label = _USUAL_DUMMY if _USUAL_DUMMY in votes else max(votes, key=votes.__getitem__, default=None)
    support = sum(males for other, males in candidates.values() if other == label)
    with_dummy = np.zeros(len(dataset.markers), dtype=bool)
    if label != _USUAL_DUMMY and (support < 20 or 2 * votes[label or ""] <= len(dataset.markers)):
        return dataset, with_dummy

    genotypes, markers, sex = dataset.genotypes.copy(), list(dataset.markers), dataset.pedigree.sex.copy()
    for index, marker in enumerate(dataset.markers):
        if label in marker.alleles and (label == _USUAL_DUMMY or candidates.get(index, ("",))[0] == label):
            with_dummy[index] = True
            dummy, calls = marker.alleles.index(label), genotypes[index]
            sex[(calls == dummy).any(axis=1) & (sex == UNKNOWN_SEX)] = MALE
            calls[:] = normalise_calls(
                np.where(calls == dummy, MISSING, calls - (calls > dummy)).astype(np.int16)
            )
            markers[index] = _without_allele(marker, dummy)
    note = f"Allele {label} stands for a male's Y chromosome at {counted(int(with_dummy.sum()), 'marker')}."
    pedigree = replace(dataset.pedigree, sex=sex)
    changed = replace(
        dataset, pedigree=pedigree, markers=tuple(markers), genotypes=genotypes, notes=(*dataset.notes, note)
    )
    return changed, with_dummy


def _without_allele(marker: Marker, allele: int) -> Marker:
    frequencies = None
    if marker.frequencies and len(marker.alleles) > 1:
        kept = np.delete(marker.frequencies, allele)
        frequencies = tuple((kept / kept.sum()).tolist())
    return replace(
        marker, alleles=marker.alleles[:allele] + marker.alleles[allele + 1 :], frequencies=frequencies
    )


def _make_males_hemizygous(dataset: Dataset, on_x: NDArray[np.intp]) -> Dataset:
    calls, pedigree = dataset.genotypes[on_x], dataset.pedigree
    mixed = heterozygous(calls)
    two_alleles, typed = mixed.sum(axis=0), (calls[..., 0] != MISSING).sum(axis=0)
    sex = pedigree.sex.copy()
    unsexed = (sex == UNKNOWN_SEX) & ~np.isin(np.arange(len(pedigree)), pedigree.parents)
    sex[unsexed & (two_alleles > 0.1 * typed)] = FEMALE
    sex[unsexed & (typed >= 20) & (two_alleles <= 0.02 * typed)] = MALE
    male = sex == MALE
    unknown = (sex == UNKNOWN_SEX) & dataset.typed[on_x].any(axis=0)
    doubtful = male & (two_alleles >= 3) & (two_alleles > 0.15 * typed)
    mistyped = mixed & male & ~doubtful
    calls[:, male, 1] = calls[:, male, 0]
    calls[mistyped | unknown | doubtful] = MISSING

    genotypes, likelihoods = dataset.genotypes.copy(), list(dataset.likelihoods)
    genotypes[on_x] = calls
    for index in on_x:
        if (table := likelihoods[index]) is not None:
            low, high = genotype_alleles(len(dataset.markers[index].alleles)).T
            table = likelihoods[index] = table.copy()
            single = np.where(low == high, table[male], 0)
            flat = single[:, low == high].min(axis=1) == single.max(axis=1)
            table[male] = np.where(flat[:, None], 1, single / single.max(axis=1, keepdims=True))
            table[unknown | doubtful] = 1

    notes, findings = list(dataset.notes), list(dataset.findings)
    if names := tuple(compress(pedigree.labels, sex != pedigree.sex)):
        notes.append(f"Sex was taken from the X-linked genotypes of {listed(names)}.")
    for people, kind, text in (
        (
            unknown,
            "sex unknown",
            "Left out the X-linked genotypes of {}, whose sex is unknown. Record it to use them.",
        ),
        (
            doubtful,
            "wrong sex",
            "Left out the X-linked genotypes of {}: recorded as male, but often heterozygous.",
        ),
        (
            mistyped.any(axis=0),
            "heterozygous male",
            f"Left out {counted(int(mistyped.sum()), 'heterozygous X-linked genotype')} of the males {{}}.",
        ),
    ):
        if names := tuple(compress(pedigree.labels, people)):
            findings.append(Finding(kind, text.format(listed(names)), people=names))
    return replace(
        dataset,
        pedigree=replace(pedigree, sex=sex),
        genotypes=genotypes,
        likelihoods=tuple(likelihoods),
        notes=tuple(notes),
        findings=tuple(findings),
    )
