"""The circuits of every family at every marker, and their upkeep as genotypes come under doubt."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from genomc.errors import InputError
from genomc.linkage.sampler import elimination
from genomc.linkage.sampler.circuit import (
    INCONSISTENT,
    TAGS,
    TOO_BIG,
    Inputs,
    Locus,
    Operations,
    Scratch,
    compile_circuit,
)
from genomc.linkage.sampler.elimination import Plan
from genomc.linkage.sampler.evidence import Evidence
from genomc.linkage.sampler.families import Families
from genomc.linkage.sampler.jit import Ints

Flags = NDArray[np.bool_]
_SCRATCH, _DOUBT_SCRATCH = 2_000_000, 200_000
_MOST_RIVALS = 12
_PLANS_TRIED, _WORTH_TUNING = 8, 400
_BLOCK_WIDTH = 6
_DOUBT_ALLOWANCE, _DOUBT_GROWTH = 4_000, 4
_SHORT_CIRCUIT = 150


class Circuits(NamedTuple):
    operations: Operations
    span: Ints
    """(plan, marker, family, 2): the first and the end row in `operations`."""
    first_held: Ints
    """(plan, family + 1), into `held`."""
    held: Ints
    inputs: Inputs


class Library:
    """Families without heavy loops have one plan. Otherwise two take turns."""

    def __init__(self, families: Families, evidence: Evidence) -> None:
        self.families, self.evidence = families, evidence
        self._ever_typed = np.asarray(evidence.typed.any(axis=0))
        count = len(families.first_person) - 1
        options = [self._plans(family) for family in range(count)]
        people, meioses = np.diff(families.first_person).max(), np.diff(families.first_meiosis).max()
        alleles, columns = int(evidence.alleles.max()), evidence.likelihood.shape[2]
        held = max(plan.held.size for plans in options for plan in plans)
        starts = np.cumsum([TAGS + 2 * people, alleles, 2 * meioses, people * columns, held * alleles])
        self.inputs = Inputs(*map(int, starts), alleles, columns)  # type: ignore[call-arg]
        self._tables = max(len(plan.factors) + len(plan.steps) for plans in options for plan in plans)
        scratch = self._scratch()
        options = [self._tuned(family, plans, scratch) for family, plans in enumerate(options)]
        self.plans = [
            [plans[turn % len(plans)] for plans in options] for turn in range(max(map(len, options)))
        ]

        self.doubted = np.zeros_like(evidence.typed)
        """(marker, person): the fewest calls that must be doubted for every family to be possible."""
        self.rivals = np.zeros_like(evidence.typed)
        """Calls that could take the blame in place of one of those."""
        self._variants: dict[tuple[int, int, bytes], list[Operations]] = {}
        self.circuits = self._compile_all(scratch)

    def is_cheap(self) -> Flags:
        """(marker, person): whether the family's circuit is short, as it is where parents are typed."""
        return (np.diff(self.circuits.span).max(axis=(0, 3)) <= _SHORT_CIRCUIT)[:, self.families.family]

    def affordable(self, choices: Sequence[Flags]) -> Flags:
        """For each family at each marker, the first choice of calls to doubt whose circuits stay small."""
        evidence, starts, scratch = self.evidence, self.families.first_person, self._scratch(_DOUBT_SCRATCH)
        result, unsettled = self.doubted.copy(), np.ones(self.circuits.span.shape[1:3], dtype=bool)
        for choice in choices:
            wanted = self.doubted | (choice & evidence.typed & evidence.fallible & ~evidence.dense[:, None])
            unsettled &= np.logical_or.reduceat(wanted != self.doubted, starts[:-1], axis=1)
            for marker, family in np.argwhere(unsettled).tolist():
                if self._doubting(marker, family, wanted[marker], scratch):
                    people = slice(starts[family], starts[family + 1])
                    result[marker, people], unsettled[marker, family] = wanted[marker, people], False
        return result

    def circuits_for(self, doubted: Flags) -> Circuits:
        """`doubted` is a result of `affordable`."""
        base, scratch = self.circuits, self._scratch(_DOUBT_SCRATCH)
        extra = np.logical_or.reduceat(doubted != self.doubted, self.families.first_person[:-1], axis=1)
        span, parts, end = base.span.copy(), [base.operations], len(base.operations)
        for marker, family in np.argwhere(extra).tolist():
            for turn, circuit in enumerate(self._doubting(marker, family, doubted[marker], scratch)):
                span[turn, marker, family] = end, end + len(circuit)
                parts.append(circuit)
                end += len(circuit)
        return base._replace(operations=np.concatenate(parts), span=span)

    def _doubting(self, marker: int, family: int, doubted: Flags, scratch: Scratch) -> list[Operations]:
        """One circuit for each plan, or none if they would be too long."""
        key = marker, family, doubted[slice(*self.families.first_person[family : family + 2])].tobytes()
        if key not in self._variants:
            locus = self._locus(marker, family, doubted)
            found = [self._compile(plans[family], locus, scratch) for plans in self.plans]
            allowance = (
                _DOUBT_ALLOWANCE + _DOUBT_GROWTH * np.diff(self.circuits.span[:, marker, family]).max()
            )
            small = [
                circuit for circuit in found if not isinstance(circuit, int) and len(circuit) <= allowance
            ]
            self._variants[key] = small if len(small) == len(found) else []
        return self._variants[key]

    def _scratch(self, size: int = _SCRATCH) -> Scratch:
        return Scratch.of_size(size, self._tables)

    def _locus(self, marker: int, family: int, doubted: Flags) -> Locus:
        families, evidence = self.families, self.evidence
        people = slice(*families.first_person[family : family + 2])
        genes = slice(2 * people.start, 2 * people.stop)
        dense = bool(evidence.dense[marker])
        return Locus(
            parent=families.parent[genes] - people.start,
            meiosis=families.meiosis[genes] - families.first_meiosis[family],
            source=families.source[genes],
            male=families.male[people],
            calls=evidence.calls[marker, people],
            typed=(self._ever_typed if dense else evidence.typed[marker])[people],
            doubted=doubted[people],
            alleles=int(evidence.alleles[marker]),
            dense=dense,
            x_linked=bool(evidence.x_linked[marker]),
        )

    def _compile(self, plan: Plan, locus: Locus, scratch: Scratch) -> Operations | int:
        length = compile_circuit(plan, locus, self.inputs, scratch)
        return scratch.operations[:length].copy() if length > 0 else length

    def _factors_and_sizes(self, family: int) -> tuple[list[elimination.Factor], NDArray[np.float64]]:
        locus = self._locus(0, family, self._ever_typed)
        people = slice(*self.families.first_person[family : family + 2])
        mostly_typed = self.evidence.typed[:, people].mean(axis=0) > 0.5
        shown = np.where(self._ever_typed[people], 2.0, 0.0)
        for gene in np.flatnonzero(locus.parent >= 0)[::-1]:
            shown[locus.parent[gene]] += 2 if mostly_typed[gene // 2] else shown[gene // 2]
        sizes = np.where(mostly_typed, 2, np.clip(shown + 1, 2, max(2, self.evidence.alleles.max())))
        return elimination.family_factors(locus.parent, locus.meiosis, locus.source), np.repeat(sizes, 2)

    def _plans(self, family: int) -> list[Plan]:
        factors, sizes = self._factors_and_sizes(family)
        plan = elimination.plan_elimination(factors, sizes.tolist())
        if not plan.held.size:
            return [plan]
        first = elimination.plan_elimination(factors, sizes.tolist(), widest=_BLOCK_WIDTH)
        spare = set(first.held.tolist())
        return [
            first,
            elimination.plan_elimination(factors, sizes.tolist(), spare=spare, widest=_BLOCK_WIDTH),
        ]

    def _tuned(self, family: int, plans: list[Plan], scratch: Scratch) -> list[Plan]:
        """Sizes ignore how sparse a table is, so try plans from jittered sizes on a few real markers."""
        markers = np.flatnonzero(~self.evidence.dense)
        nobody = np.zeros_like(self._ever_typed)
        loci = [self._locus(marker, family, nobody) for marker in markers[:: markers.size // 6 + 1]]

        def cost(plan: Plan) -> float:
            lengths = [compile_circuit(plan, locus, self.inputs, scratch) for locus in loci]
            return np.inf if TOO_BIG in lengths else float(np.mean(lengths))

        if len(plans) > 1 or not loci or cost(plans[0]) < _WORTH_TUNING:
            return plans
        factors, sizes = self._factors_and_sizes(family)
        rng = np.random.default_rng(0)
        jittered = (sizes ** rng.uniform(0.5, 1.2, sizes.size) for _ in range(_PLANS_TRIED))
        tried = [elimination.plan_elimination(factors, guess.tolist()) for guess in jittered]
        fitting = [
            plan
            for plan in tried
            if not plan.held.size and len(plan.factors) + len(plan.steps) <= self._tables
        ]
        return [min(plans + fitting, key=cost)]

    def _compile_all(self, scratch: Scratch) -> Circuits:
        evidence = self.evidence
        span = np.empty((len(self.plans), len(evidence.dense), len(self.plans[0]), 2), dtype=np.int64)
        # Dense markers differ only in their inputs, so one circuit serves all of a kind.
        kinds = np.where(evidence.dense, -2 * evidence.alleles - evidence.x_linked, np.arange(span.shape[1]))
        _, examples, kind = np.unique(kinds, return_index=True, return_inverse=True)
        parts, end = [], 0
        for marker in examples:
            for family in range(span.shape[2]):
                for turn, circuit in enumerate(self._possible(marker, family, scratch)):
                    span[turn, marker, family] = end, end + len(circuit)
                    parts.append(circuit)
                    end += len(circuit)
        held = [
            plan.held + 2 * self.families.first_person[f]
            for plans in self.plans
            for f, plan in enumerate(plans)
        ]
        bounds = np.cumsum([0, *map(len, held)])
        first_held = np.lib.stride_tricks.sliding_window_view(bounds, span.shape[2] + 1)[:: span.shape[2]]
        span = np.ascontiguousarray(span[:, examples[kind]])
        return Circuits(np.concatenate(parts), span, first_held.copy(), np.concatenate(held), self.inputs)

    def _possible(self, marker: int, family: int, scratch: Scratch) -> Iterable[Operations]:
        locus = self._locus(marker, family, self.doubted[marker])
        found = [self._compile(plans[family], locus, scratch) for plans in self.plans]
        if any(isinstance(circuit, int) and circuit == INCONSISTENT for circuit in found):
            misfits = self._misfits(family, locus, scratch)
            people = slice(*self.families.first_person[family : family + 2])
            self.rivals[marker, people] = self._rivals(family, locus, misfits, scratch)
            locus.doubted[:] = misfits
            found = [self._compile(plans[family], locus, scratch) for plans in self.plans]
        if any(isinstance(circuit, int) for circuit in found):
            raise InputError(
                "the pedigree",
                f"family {family + 1} has too many possible genotypes at a marker with {locus.alleles} "
                "alleles. Leave that marker out, or the family's untyped ancestors.",
            )
        return map(np.asarray, found)

    def _fits(self, family: int, locus: Locus, typed: Flags, scratch: Scratch) -> bool:
        trial = locus._replace(typed=typed)
        return all(
            compile_circuit(plans[family], trial, self.inputs, scratch) != INCONSISTENT
            for plans in self.plans
        )

    def _rivals(self, family: int, locus: Locus, misfits: Flags, scratch: Scratch) -> Flags:
        """Try each misfit's nearest typed relatives in its place."""
        everyone, rivals = np.arange(misfits.size), np.zeros_like(misfits)
        genes = np.flatnonzero(locus.parent >= 0)
        kin = coo_array((np.ones(genes.size), (genes // 2, locus.parent[genes])), shape=(misfits.size,) * 2)
        for misfit in np.flatnonzero(misfits):
            nearest = breadth_first_order(kin, misfit, directed=False, return_predecessors=False)
            for person in nearest[(locus.typed & ~misfits)[nearest]][:_MOST_RIVALS]:
                typed = (locus.typed & ~misfits & (everyone != person)) | (everyone == misfit)
                rivals[person] |= self._fits(family, locus, typed, scratch)
        return rivals

    def _misfits(self, family: int, locus: Locus, scratch: Scratch) -> Flags:
        """A small set of people without whose calls the family obeys Mendel."""
        people = np.flatnonzero(locus.typed)
        everyone = np.arange(locus.typed.size)
        parents = np.intersect1d(people, locus.parent)
        candidates = []
        # Admitting parents first blames their children, and admitting them last blames the parents.
        for sequence in (people, np.concatenate([np.setdiff1d(people, parents), parents[::-1]])):
            admitted, blocks = np.zeros_like(locus.typed), [sequence]
            while blocks:
                block = blocks.pop()
                if self._fits(family, locus, trial := admitted | np.isin(everyone, block), scratch):
                    admitted = trial
                elif block.size > 1:
                    blocks += np.array_split(block, 2)[::-1]
            candidates.append(locus.typed & ~admitted)
            if candidates[-1].sum() == 1:
                break
        return min(candidates, key=np.count_nonzero)
