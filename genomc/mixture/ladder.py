"""The sum over all genotype sets of a locus, without listing them.

Give each allele a polynomial with one variable for each unknown contributor, whose coefficient of
z₁^k₁ z₂^k₂ … is that allele's factor when contributor n carries kₙ copies. Everyone carries two alleles, so
the sum over genotype sets is the coefficient of z₁² z₂² … in the product of the locus's polynomials. Higher
powers can be dropped, which leaves 3^unknowns coefficients and 6^unknowns terms in a product.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from genomc.mcmc.devices import Backend
from genomc.mixture.genotypes import pattern_index, patterns

_MANY_COLUMNS = 1200
_UNDERFLOW = 1e-25


class Product:
    """Multiplies polynomials held as (coefficient, column).

    It gathers the terms of the `inner` last variables, which takes few calls, and loops over slices for the
    others, which moves little memory.
    """

    def __init__(self, unknowns: int, inner: int, device: torch.device) -> None:
        self._outer = (3,) * (unknowns - inner)
        left, right = np.nonzero((patterns(inner)[:, None] + patterns(inner) <= 2).all(2))
        self._left, self._right = torch.as_tensor(left, device=device), torch.as_tensor(right, device=device)
        sums = pattern_index(patterns(inner)[left] + patterns(inner)[right]) == np.arange(3**inner)[:, None]
        self._sums = {
            t: torch.as_tensor(sums, dtype=t, device=device) for t in (torch.float32, torch.float64)
        }
        self._slices = [
            (tuple(power), tuple(slice(3 - k) for k in power), tuple(slice(k, 3) for k in power))
            for power in patterns(len(self._outer)).tolist()[1:]
        ]

    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        shape, axis = (*self._outer, -1, first.numel() // first.shape[0]), len(self._outer)
        left = first.view(shape).index_select(axis, self._left)
        right = second.view(shape).index_select(axis, self._right)
        terms = left * right[(0,) * axis] if axis else left.mul_(right)
        for power, lower, upper in self._slices:
            terms[upper].addcmul_(left[lower], right[power])
        return (self._sums[first.dtype] @ terms).view_as(first)


_product = cache(Product)


def multiply(first: Tensor, second: Tensor, unknowns: int) -> Tensor:
    inner = 3 if first.is_cuda else 2 if first.numel() < 3**unknowns * _MANY_COLUMNS else 1
    return _product(unknowns, min(inner, unknowns), first.device)(first, second)


class _Round(NamedTuple):
    made: slice
    left: Tensor
    right: Tensor


class _Descent(NamedTuple):
    children: slice
    parents: Tensor
    siblings: Tensor


class _Products(NamedTuple):
    nodes: Tensor
    roots: Tensor  # (pattern, 2, ladder, chain): each ladder's right half, and its left
    totals: Tensor  # the sums, with each leaf scaled to at most 1
    log_sums: Tensor


class Ladders:
    """Many ladders at once, each a list of columns, multiplied pairwise in a few rounds.

    Ladders may share columns, and then share the products of those. `posterior` needs them apart.
    """

    def __init__(self, ladders: Sequence[Sequence[int]], unknowns: int, device: str) -> None:
        tensor = Backend(device).indices
        self._unknowns, self._leaves = unknowns, 1 + max(map(max, ladders))
        # The column after the leaves is the polynomial 1, which pads short ladders.
        longest, one = max(map(len, ladders)), [self._leaves]
        self._members = tensor(
            [column for ladder in ladders for column in [*ladder, *one * longest][:longest]]
        )
        self._nodes = self._leaves + 1
        open_nodes = [[*ladder, *one][: max(len(ladder), 2)] for ladder in ladders]
        rounds: list[dict[tuple[int, int], int]] = []
        self._rounds: list[_Round] = []
        while max(map(len, open_nodes)) > 2:
            made: dict[tuple[int, int], int] = {}
            for nodes in open_nodes:
                pairs = list(zip(nodes[::2], nodes[1::2], strict=False)) if len(nodes) > 2 else []
                nodes[: 2 * len(pairs)] = [made.setdefault(pair, self._nodes + len(made)) for pair in pairs]
            sides = zip(*made, strict=True)
            self._rounds.append(_Round(slice(self._nodes, self._nodes + len(made)), *map(tensor, sides)))
            rounds.append(made)
            self._nodes += len(made)
        left, right = zip(*open_nodes, strict=True)
        self._roots = tensor(right + left)
        # The way back down lists nodes in the order that it reaches them, since scattering is slow.
        reached, self._descent = [*left, *right], []
        for made in reversed(rounds):
            left, right = zip(*made, strict=True)
            place = {node: index for index, node in enumerate(reached)}
            parents = [place[node] for node in made.values()] * 2
            children = slice(len(reached), len(reached) + len(parents))
            self._descent.append(_Descent(children, tensor(parents), tensor(right + left)))
            reached += left + right
        place = {node: index for index, node in enumerate(reached)}
        self._reached, self._leaf_places = len(reached), tensor([place[leaf] for leaf in range(self._leaves)])

    def log_sums(self, log_factors: Tensor) -> Tensor:
        """From log factors (pattern, column, chain), each ladder's log sum (ladder, chain)."""
        return self._multiply(log_factors).log_sums

    def posterior(self, log_factors: Tensor) -> tuple[Tensor, Tensor]:
        """The log sums, and their gradient: the posterior probability of each pattern in each column."""
        nodes, roots, totals, log_sums = self._multiply(log_factors)
        # What multiplies each node to give its ladder's whole product, over that ladder's sum.
        outside = nodes.new_empty(nodes.shape[0], self._reached, nodes.shape[2])
        outside[:, : 2 * totals.shape[0]] = (roots / totals).flatten(1, 2)
        for children, parents, siblings in self._descent:
            outside[:, children] = multiply(
                outside.index_select(1, parents), nodes.index_select(1, siblings), self._unknowns
            )
        weights = outside.index_select(1, self._leaf_places).flip(0).mul_(nodes.narrow(1, 0, self._leaves))
        return log_sums, weights.to(log_factors.dtype)

    def _multiply(self, log_factors: Tensor) -> _Products:
        if not log_factors.is_cpu:
            log_factors = log_factors.double()  # the test for underflow below would stall a GPU
        size, _, chains = log_factors.shape
        largest = log_factors.amax(0).clamp_(min=-1e30)
        nodes = log_factors.new_empty(size, self._nodes, chains)
        nodes[:, : self._leaves] = (log_factors - largest).exp_()
        nodes[:, self._leaves].zero_()[0].fill_(1)
        for made, left, right in self._rounds:
            nodes[:, made] = multiply(
                nodes.index_select(1, left), nodes.index_select(1, right), self._unknowns
            )
        roots = nodes.index_select(1, self._roots).view(size, 2, -1, chains)
        right, left = roots.unbind(1)
        totals = right.flip(0).mul_(left).sum(0)
        if totals.dtype == torch.float32 and totals.min().item() < _UNDERFLOW:
            return self._multiply(log_factors.double())
        padded = torch.nn.functional.pad(largest.double(), (0, 0, 0, 1))
        scales = padded.index_select(0, self._members).view(totals.shape[0], -1, chains).sum(1)
        return _Products(nodes, roots, totals, scales.add_(totals.log()))
