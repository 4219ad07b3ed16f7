"""The simulation study of George (2005), and whether the posterior's 95% statements hold 95% of the time.

    python validation/map_designs.py 8-F 8-M 1-F 1-M --count 100
    python validation/map_designs.py 8-M --count 100 --prior uniform

With --prior, each truth is drawn from the prior that the run then uses, so coverage must match its claim.
Runs take all markers as one group, as the paper does.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from genomc.linkage import DESIGNS, LinkageGroup, MapSettings, Simulation, build_map, simulate_map
from genomc.linkage.distances import to_morgans, to_theta

LEVEL = 0.95


def draw_theta(prior: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Beta(1, b) cut at 0.5, by inversion. The adaptive prior mixes the typical b, an eighth of it, and 1."""
    typical = 2 ** (rng.integers(129) / 8) if prior == "adaptive" else 1
    b = rng.choice([typical, max(typical / 8, 1), 1], size=count, p=[0.9, 0.08, 0.02])
    return 1 - (1 - rng.random(count) * (1 - 0.5**b)) ** (1 / b)


class Claim(NamedTuple):
    probability: float
    holds: bool


def is_true(order: Sequence[str], simulation: Simulation) -> bool:
    truth = tuple(name for name in simulation.true_order if name in order)
    return tuple(order) in (truth, truth[::-1])


def credible_set(group: LinkageGroup, simulation: Simulation) -> Claim:
    """The reported orders, best first, until they reach 95%. Where markers are tied, the list ends sooner."""
    reached = np.cumsum([order.probability for order in group.orders])
    count = min(int(np.searchsorted(reached, LEVEL)) + 1, reached.size)
    return Claim(reached[count - 1], any(is_true(order.order, simulation) for order in group.orders[:count]))


def against_claim(claims: Sequence[Claim]) -> str:
    chances = np.array([claim.probability for claim in claims])
    spread = np.sqrt((chances * (1 - chances)).clip(0).sum())
    return f"{share([claim.holds for claim in claims])} ({chances.sum():.1f} ± {spread:.1f})"


def covered_distances(group: LinkageGroup, simulation: Simulation) -> list[bool]:
    """Whether each reported interval of θ holds the truth. They are conditional on the best order, so only a
    run whose best order is the true one can be judged."""
    if not is_true(group.order, simulation):
        return []
    position = dict(zip(simulation.true_order, np.cumsum([0, *to_morgans(simulation.theta[0])]), strict=True))
    thetas = to_theta(np.abs(np.diff([position[name] for name in group.order])))
    return [
        row.theta_next_low <= theta <= row.theta_next_high
        for row, theta in zip(group.map, thetas, strict=False)
    ]


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "designs", nargs="+", choices=[name for name, design in DESIGNS.items() if design.theta]
    )
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--prior", choices=["uniform", "adaptive"])
    parser.add_argument("--precision", type=float)
    parser.add_argument("--max-time", type=float)
    parser.add_argument("--chains", type=int, default=MapSettings.chains)
    options = parser.parse_args()
    settings = MapSettings(
        one_group=True, precision=options.precision, max_time=options.max_time, chains=options.chains
    )
    if options.prior:
        settings = replace(settings, theta_prior=options.prior, fixed_frequencies=True, error_rate=0)

    columns = [
        "Design",
        "Converged",
        "Mean P(true order)",
        "True order on top",
        "In the set, where it reaches 95% (claimed)",
        "Where it does not",
        "Framework right",
        "θ in its 95% interval",
        "Mean cM (true)",
        "Mean CPU s",
    ]
    print(f"| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    for name in options.designs:
        runs, sets, frameworks, distances = [], [], [], []
        for seed in range(options.first_seed, options.first_seed + options.count):
            design, rng = DESIGNS[name], np.random.default_rng([seed, 1])
            if options.prior:
                design = replace(design, theta=tuple(draw_theta(options.prior, len(design.theta), rng)))
            simulation, start = simulate_map(design, seed=seed), time.process_time()
            [group] = build_map(simulation.dataset, settings=replace(settings, seed=seed)).groups
            lengths = group.length_cm, 100 * to_morgans(simulation.theta[0]).sum()
            found = sum(order.probability for order in group.orders if is_true(order.order, simulation))
            on_top = is_true(group.orders[0].order, simulation)
            runs.append((group.converged, found, on_top, *lengths, time.process_time() - start))
            sets.append(credible_set(group, simulation))
            frameworks.append(Claim(group.framework_probability, is_true(group.framework, simulation)))
            distances += covered_distances(group, simulation)
        converged, probability, on_top, length, true_length, seconds = zip(*runs, strict=True)
        whole, cut = (
            [claim for claim in sets if (claim.probability >= LEVEL) == kind] for kind in (True, False)
        )
        cells = [name, share(converged), f"{np.mean(probability):.3f}", share(on_top)]
        cells += [*map(against_claim, (whole, cut, frameworks)), share(distances)]
        cells += [f"{np.mean(length):.1f} ({np.mean(true_length):.1f})", f"{np.mean(seconds):.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
