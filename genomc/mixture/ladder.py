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

from genomc.mixture.genotypes import pattern_index, patterns

_MANY_COLUMNS = 1200
_UNDERFLOW = 1e-30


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
        shape, axis = (*self._outer, -1, first[0].numel()), len(self._outer)
        left = first.view(shape).index_select(axis, self._left)
        right = second.view(shape).index_select(axis, self._right)
        terms = left * right[(0,) * axis]
        for power, lower, upper in self._slices:
            terms[upper].addcmul_(left[lower], right[power])
        return (self._sums[first.dtype] @ terms).view(first.shape)


_product = cache(Product)


def multiply(first: Tensor, second: Tensor, unknowns: int) -> Tensor:
    inner = 3 if first.is_cuda else 2 if first[0].numel() < _MANY_COLUMNS else 1
    return _product(unknowns, min(inner, unknowns), first.device)(first, second)


class _Round(NamedTuple):
    made: slice
    left: Tensor
    right: Tensor
    parents: Tensor  # these three serve the way back down
    children: Tensor
    siblings: Tensor


class Ladders:
    """Many ladders at once, each a list of columns, multiplied pairwise in a few rounds.

    Ladders may share columns, and then share the products of those. `posterior` needs them apart.
    """

    def __init__(self, ladders: Sequence[Sequence[int]], unknowns: int, device: str) -> None:
        def tensor(values: Sequence[int]) -> Tensor:
            return torch.as_tensor(np.array(values, dtype=np.int64), device=device)

        owner = {column: index for index, ladder in enumerate(ladders) for column in ladder}
        self._unknowns, self._leaves = unknowns, len(owner)
        self._owner = tensor([owner[column] for column in range(self._leaves)])
        # The column after the leaves is the polynomial 1, which pads short ladders.
        longest, one = max(map(len, ladders)), [self._leaves]
        self._members = tensor(
            [column for ladder in ladders for column in [*ladder, *one * longest][:longest]]
        )
        self._nodes = self._leaves + 1
        open_nodes = [[*ladder, *one][: max(len(ladder), 2)] for ladder in ladders]
        self._rounds: list[_Round] = []
        while max(map(len, open_nodes)) > 2:
            made: dict[tuple[int, int], int] = {}
            for nodes in open_nodes:
                pairs = list(zip(nodes[::2], nodes[1::2], strict=False)) if len(nodes) > 2 else []
                nodes[: 2 * len(pairs)] = [made.setdefault(pair, self._nodes + len(made)) for pair in pairs]
            left, right = (list(side) for side in zip(*made, strict=True))
            columns = (left, right, [*made.values()] * 2, left + right, right + left)
            self._rounds.append(_Round(slice(self._nodes, self._nodes + len(made)), *map(tensor, columns)))
            self._nodes += len(made)
        left, right = (list(side) for side in zip(*open_nodes, strict=True))
        self._roots, self._root_partners = tensor(left + right), tensor(right + left)

    def log_sums(self, log_factors: Tensor) -> Tensor:
        """From log factors (pattern, column, chain), each ladder's log sum (ladder, chain)."""
        _, totals, scales = self._multiply(log_factors)
        return totals.log() + scales

    def posterior(self, log_factors: Tensor) -> tuple[Tensor, Tensor]:
        """The log sums, and their gradient: the posterior probability of each pattern in each column."""
        nodes, totals, scales = self._multiply(log_factors)
        # What multiplies a node to give the whole ladder.
        outside = torch.empty_like(nodes)
        outside.index_copy_(1, self._roots, nodes.index_select(1, self._root_partners))
        for _, _, _, parents, children, siblings in reversed(self._rounds):
            rest = multiply(outside.index_select(1, parents), nodes.index_select(1, siblings), self._unknowns)
            outside.index_copy_(1, children, rest)
        weights = outside[:, : self._leaves].flip(0).mul_(nodes[:, : self._leaves])
        return totals.log() + scales, weights.div_(totals.index_select(0, self._owner)).to(log_factors.dtype)

    def _multiply(self, log_factors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if log_factors.device.type != "cpu":
            log_factors = log_factors.double()  # the test for underflow below would stall a GPU
        size, _, chains = log_factors.shape
        largest = log_factors.amax(0).clamp_(min=-1e30)
        nodes = log_factors.new_empty(size, self._nodes, chains)
        nodes[:, : self._leaves] = (log_factors - largest).exp_()
        nodes[:, self._leaves].zero_()[0].fill_(1)
        for made, left, right, *_ in self._rounds:
            nodes[:, made] = multiply(
                nodes.index_select(1, left), nodes.index_select(1, right), self._unknowns
            )
        left, right = nodes.index_select(1, self._roots).chunk(2, 1)
        totals = right.flip(0).mul_(left).sum(0)
        if totals.dtype == torch.float32 and totals.min() < _UNDERFLOW:
            return self._multiply(log_factors.double())
        padded = torch.nn.functional.pad(largest.double(), (0, 0, 0, 1))
        return nodes, totals, padded.index_select(0, self._members).view(len(totals), -1, chains).sum(1)
