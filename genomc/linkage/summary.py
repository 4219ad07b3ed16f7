"""From one group's draws to the map that is reported."""

from bisect import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from genomc.linkage.convergence import LEADING, Orders, batch_error, forward_theta, read_orders
from genomc.linkage.distances import to_morgans, to_theta
from genomc.linkage.problem import Problem
from genomc.linkage.result import LinkageGroup, MapRow, OrderProbability, SuspectGenotype
from genomc.linkage.sampler.families import DAM, SIRE
from genomc.linkage.sampler.jit import Floats, Ints, unpack
from genomc.linkage.sampler.state import Chain
from genomc.linkage.settings import FEW_MARKERS
from genomc.linkage.twopoint import Matrix
from genomc.mcmc import Run

FRAMEWORK_PROBABILITY = 0.95
SUSPECT = 0.5
_INTERVAL = (0.025, 0.975)
_ORDERS_AMONG_FEW = 100
# A bin's markers are in no clear order, and closer than this many crossovers in all the meioses.
_UNDECIDED, _BIN_CROSSOVERS = 0.75, 3


def summarise(
    problem: Problem, run: Run[Chain], markers: NDArray[np.intp], theta: Matrix, lod: Matrix
) -> LinkageGroup:
    """`markers` gives the problem's markers as indices into the whole data set."""
    orders = _facing_forward(problem, read_orders(run.draws["order"], problem.target.prior.known_rank))
    best, count = orders.best, problem.markers
    rank = orders.rank[:, :, best]
    thetas = forward_theta(orders, run.draws["theta"])
    flat = rank.reshape(-1, count)
    framework, framework_probability = _framework(flat)
    errors = _error_probability(problem, run.states)[best]
    names, labels = [problem.dataset.names[marker] for marker in best], problem.dataset.pedigree.labels
    inheritance, haplotypes = _one_draw(problem, run.states[0])
    rank_counts = np.stack([np.bincount(places, minlength=count) for places in flat.T])
    return LinkageGroup(
        markers=markers[best],
        map=_map(problem, names, orders, flat, thetas.reshape(len(flat), count - 1, -1), framework),
        orders=_leading_orders(names, orders, flat),
        framework_probability=framework_probability,
        error_rate=float(run.draws["error_rate"].mean(dtype=np.float64)),
        x_linked=problem.x_linked,
        converged=run.converged,
        max_rhat=run.assessment.rhat,
        max_mcse=run.assessment.mcse,
        suspects=tuple(
            SuspectGenotype(names[marker], labels[person], float(errors[marker, person]))
            for marker, person in np.argwhere(errors >= SUSPECT)
        ),
        rank_probability=(rank_counts / len(flat)).astype(np.float32),
        two_point_theta=theta[np.ix_(best, best)],
        two_point_lod=lod[np.ix_(best, best)],
        error_probability=errors,
        crossovers=_crossovers(problem, run.states),
        inheritance=inheritance[best],
        haplotypes=haplotypes[best],
        draws={
            "order": np.argsort(rank, axis=2).astype(np.int16),
            "theta": thetas,
            "error_rate": run.draws["error_rate"],
        },
    )


def _facing_forward(problem: Problem, orders: Orders) -> Orders:
    """Run the map the way of the framework, else of the file's own map, else from the earlier column."""
    prior, lean = problem.target.prior, float(orders.best[-1] - orders.best[0])
    for ranks in (prior.physical_rank[orders.best], prior.known_rank[orders.best]):
        places = np.flatnonzero(ranks >= 0)
        if places.size > 1:
            lean = float((places - places.mean()) @ ranks[places]) or lean
    if lean > 0:
        return orders
    return orders._replace(
        rank=problem.markers - 1 - orders.rank, turned=~orders.turned, best=orders.best[::-1]
    )


def _leading_orders(
    names: Sequence[str], orders: Orders, rank: NDArray[np.int16]
) -> tuple[OrderProbability, ...]:
    wanted = _ORDERS_AMONG_FEW if len(names) <= FEW_MARKERS else LEADING
    leading = []
    for label in range(min(wanted, orders.label.max() + 1)):
        visits = orders.label == label
        order = tuple(names[marker] for marker in np.argsort(rank[visits.argmax()]))
        leading.append(OrderProbability(order, float(visits.mean()), float(batch_error(visits))))
    return tuple(leading)


def _map(
    problem: Problem,
    names: Sequence[str],
    orders: Orders,
    rank: NDArray[np.int16],
    theta: NDArray[np.float32],
    framework: NDArray[np.bool_],
) -> tuple[MapRow, ...]:
    """Distances are posterior means given the best order if that is the commonest one. Otherwise they are
    between the markers' mean positions, whatever the order."""
    settings = problem.settings
    morgans = to_morgans(theta, settings.map_function)
    along = np.concatenate([np.zeros_like(morgans[:, :1]), np.cumsum(morgans, axis=1)], axis=1)
    by_sex = 100 * np.take_along_axis(along, rank[:, :, None], axis=1)
    # Only dams recombine along the X, so its one map is theirs.
    position = by_sex[:, :, DAM] if problem.x_linked else by_sex.mean(axis=2)
    given = orders.label.ravel() == 0 if orders.modal else slice(None)

    def centre(values: NDArray[Any]) -> Floats:
        rising = isotonic_regression(values[given].mean(axis=0, dtype=np.float64)).x
        return rising - rising[0]

    cm = centre(position)
    between = to_theta(np.abs(np.diff(position[given], axis=1)) / 100, settings.map_function)
    theta_next = (
        between.mean(axis=0, dtype=np.float64)
        if orders.modal
        else to_theta(np.diff(cm) / 100, settings.map_function)
    )
    cm_low, cm_high = np.quantile(position, _INTERVAL, axis=0)
    rank_low, rank_high = np.quantile(rank, _INTERVAL, axis=0, method="inverted_cdf") + 1
    theta_low, theta_high = np.quantile(between, _INTERVAL, axis=0)
    sexes = [centre(by_sex[:, :, sex]).tolist() for sex in (DAM, SIRE) if by_sex.shape[2] == 2]
    forward = (
        theta_next,
        np.minimum(theta_low, theta_next),
        theta_high,
        (rank[:, :-1] < rank[:, 1:]).mean(axis=0),
    )
    columns = [
        names,
        *(
            values.tolist()
            for values in (cm, np.minimum(cm_low, cm), np.maximum(cm_high, cm), rank_low, rank_high)
        ),
        *([*values.tolist(), None] for values in forward),
        _bins(rank, position, 100 * _BIN_CROSSOVERS / max(problem.target.families.gene.size, 1)),
        framework.tolist(),
        *sexes,
    ]
    return tuple(MapRow(*row) for row in zip(*columns, strict=True))


def _bins(rank: NDArray[np.int16], position: NDArray[Any], widest: float) -> list[int]:
    bins, first = [1], 0
    for marker in range(1, rank.shape[1]):
        ordered = (rank[:, first] < rank[:, marker]).mean() >= _UNDECIDED
        if apart := ordered or np.abs(position[:, marker] - position[:, first]).mean() > widest:
            first = marker
        bins.append(bins[-1] + int(apart))
    return bins


def _framework(rank: NDArray[np.int16]) -> tuple[NDArray[np.bool_], float]:
    """Add markers, the steadiest and cheapest first, while the draws that keep their order stay above 95%."""
    rank = np.ascontiguousarray(rank.T)
    agree, chosen = np.ones(rank.shape[1], dtype=bool), list[int]()
    steadiest = np.argsort(rank.var(axis=1), kind="stable").tolist()
    for allowance in (0, 0.001, 0.003, 0.01, 0.05):
        for marker in steadiest:
            place = bisect(chosen, marker)
            if place and chosen[place - 1] == marker:
                continue
            kept = agree.copy()
            if place:
                kept &= rank[chosen[place - 1]] < rank[marker]
            if place < len(chosen):
                kept &= rank[marker] < rank[chosen[place]]
            if kept.mean() >= max(FRAMEWORK_PROBABILITY, agree.mean() - allowance):
                agree = kept
                chosen.insert(place, marker)
    return np.isin(np.arange(len(rank)), chosen), float(agree.mean())


def _error_probability(problem: Problem, chains: Sequence[Chain]) -> NDArray[np.float32]:
    probability = np.zeros((problem.markers, len(problem.dataset.pedigree)), dtype=np.float32)
    probability[:, problem.target.families.person] = sum(chain.misfits for chain in chains) / _tallied(chains)
    return probability


def _crossovers(problem: Problem, chains: Sequence[Chain]) -> Floats:
    families = problem.target.families
    crossovers = np.full((len(problem.dataset.pedigree), 2), np.nan)
    person, side = np.divmod(families.gene, 2)
    crossovers[families.person[person], side] = sum(chain.crossovers for chain in chains) / _tallied(chains)
    return crossovers


def _tallied(chains: Sequence[Chain]) -> int:
    return max(1, sum(int(chain.tallied[0]) for chain in chains))


def _one_draw(problem: Problem, chain: Chain) -> tuple[NDArray[np.int8], NDArray[np.int16]]:
    families, shape = problem.target.families, (problem.markers, len(problem.dataset.pedigree), 2)
    inheritance, haplotypes = np.full(shape, -1, dtype=np.int8), np.full(shape, -1, dtype=np.int16)
    sides: Ints = np.tile(np.where(families.parent >= 0, families.source, -1), (problem.markers, 1))
    sides[:, families.gene] = unpack(chain.bits, families.gene.size)
    alleles = np.take_along_axis(problem.allele_labels, chain.allele, axis=1).reshape(problem.markers, -1, 2)
    alleles[np.outer(problem.target.evidence.x_linked, families.male), SIRE] = -1
    inheritance[:, families.person], haplotypes[:, families.person] = sides.reshape(alleles.shape), alleles
    return inheritance, haplotypes
