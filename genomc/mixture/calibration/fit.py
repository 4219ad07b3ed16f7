"""Fitting by stochastic EM: Metropolis moves on each run's own parameters, gradient steps on the profile's.

Maximising over the runs' parameters instead would spend a locus efficiency on every two peaks, and so
understate every variance.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Generator, Tensor

from genomc.mixture.calibration.model import Model, State
from genomc.mixture.calibration.positions import Positions

_LEARNING_RATE = 0.04


def fit(
    model: Model,
    batches: Sequence[Positions],
    steps: int,
    generator: Generator,
    progress: Callable[[float], None] | None = None,
) -> list[State]:
    """Move `model` to the mode of its marginal posterior. Returns a draw for the runs of each batch."""
    states = [start(model, rows) for rows in batches]
    optimiser = torch.optim.Adam(model.parameters(), _LEARNING_RATE, betas=(0.8, 0.99))
    for step in range(steps):
        index = step % len(batches)
        rows, state = batches[index], states[index]
        likelihood = model.log_likelihood(rows, state)
        run, loci = model.state_prior(state)
        optimiser.zero_grad()
        (-likelihood.sum() - run.sum() - loci.sum() - model.log_prior() / len(batches)).backward()
        states[index] = sweep(model, rows, state, likelihood.detach(), generator)
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2 - 2 * step / steps) ** 2
        optimiser.step()
        if progress:
            progress((step + 1) / steps)
    return states


@torch.no_grad()
def start(model: Model, rows: Positions) -> State:
    """A line through each run's log heights, with each locus halfway to its own peaks."""
    runs, loci = rows.typed.shape
    weight = (rows.copies > 0).float()
    height = (torch.maximum(rows.height, rows.threshold / 2) / rows.copies.clamp(min=1)).log()

    def mean(values: Tensor, index: Tensor = rows.run, length: int = runs) -> Tensor:
        return index.bincount(values * weight, length) / index.bincount(weight, length).clamp(min=1)

    size = rows.size - mean(rows.size)[rows.run]
    fading = (-mean(size * height) / (mean(size * size) + 1e-6)).clamp(0.3, 20)
    level = height + fading[rows.run] * rows.size
    efficiency = mean(level - mean(level)[rows.run], rows.cell, runs * loci).view(runs, loci) / 2
    variances, spread = (
        torch.zeros(runs, len(model.variance_means) - 1),
        model.variance_means[-1].repeat(runs),
    )
    return State(mean(level), fading.log(), variances, spread, efficiency.clamp(-0.4, 0.4))


@torch.no_grad()
def sweep(model: Model, rows: Positions, state: State, likelihood: Tensor, generator: Generator) -> State:
    """One round of Metropolis moves, in every run at once. `likelihood` is that of `state`."""
    runs, loci = rows.typed.shape

    def jump(scale: float, *shape: int) -> Tensor:
        # Runs differ a hundredfold in signal, so no one step suits them all.
        stretch = (torch.rand(runs, *[1] * len(shape), generator=generator) * 2 - 1).exp()
        return torch.randn(runs, *shape, generator=generator) * stretch * scale

    def accepts(change: Tensor) -> Tensor:
        return torch.rand(change.shape, generator=generator).log() < change

    def move(proposal: State, *, same_heights: bool = False) -> tuple[State, Tensor]:
        proposed = likelihood if same_heights else model.log_likelihood(rows, proposal)
        (run, own), (old_run, old_own) = model.state_prior(proposal), model.state_prior(state)
        keep = accepts(run - old_run + (proposed - likelihood + own - old_own).sum(1))
        *chosen, new = (
            torch.where(keep if new.ndim == 1 else keep[:, None], new, old)
            for new, old in zip((*proposal, proposed), (*state, likelihood), strict=True)
        )
        return State(*chosen), new

    proposal = state._replace(efficiency=state.efficiency + jump(0.22, loci))
    proposed = model.log_likelihood(rows, proposal)
    keep = accepts(proposed - likelihood + model.state_prior(proposal)[1] - model.state_prior(state)[1])
    state = state._replace(efficiency=torch.where(keep, proposal.efficiency, state.efficiency))
    likelihood = torch.where(keep, proposed, likelihood)

    # In half of the runs the efficiencies follow the degradation, since tall peaks pin their sum.
    degradation = state.degradation + jump(0.2)
    sizes = rows.cell.bincount(rows.size, runs * loci) / rows.cell.bincount(minlength=runs * loci).clamp(
        min=1
    )
    follow = torch.rand(runs, generator=generator) < 0.5
    shift = (follow * (degradation.exp() - state.degradation.exp()))[:, None] * sizes.view(runs, loci)
    template = state.template + jump(0.08) * ~follow
    state, likelihood = move(
        State(template, degradation, state.variances, state.spread, state.efficiency + shift)
    )

    state, likelihood = move(state._replace(variances=state.variances + jump(0.3, state.variances.shape[1])))
    for _ in range(2):
        rise = jump(0.06)
        proposal = state._replace(template=state.template + rise, efficiency=state.efficiency - rise[:, None])
        state, _ = move(proposal, same_heights=True)
        state, _ = move(state._replace(spread=state.spread + jump(0.5)), same_heights=True)
    return state


@torch.no_grad()
def score(model: Model, rows: Positions, generator: Generator, draws: int = 12) -> Tensor:
    """(run, locus): the log probability of each locus's peaks, given the run's other loci.

    On runs that the model was not fitted to, this is the score by which models are compared.
    """
    nodes = torch.linspace(-3.5, 3.5, 19)
    weights = (nodes.square() / -2).log_softmax(0)[:, None, None]
    state, inverses = start(model, rows), []
    for draw in range(draws):
        for _ in range(6 if draw else 80):
            state = sweep(model, rows, state, model.log_likelihood(rows, state), generator)
        spread = (state.spread / 2).exp()[:, None].expand_as(rows.typed)
        grid = [model.log_likelihood(rows, state._replace(efficiency=spread * node)) for node in nodes]
        inverses.append(-(torch.stack(grid) + weights).logsumexp(0))
    return torch.tensor(draws).log() - torch.stack(inverses).logsumexp(0)
