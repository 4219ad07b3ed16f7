"""The sum over all genotype sets of a locus, without listing them.

Give each allele a polynomial with one variable for each unknown contributor, whose coefficient of
z₁^k₁ z₂^k₂ … is that allele's factor when contributor n carries kₙ copies. Everyone carries two alleles, so
the sum over genotype sets is the coefficient of z₁² z₂² … in the product of the locus's polynomials. Higher
powers can be dropped, which leaves 3^unknowns coefficients and 6^unknowns terms in a product.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from genomc.mixture.genotypes import pattern_index, patterns

# Products gather their terms for this many contributors, and loop over slices for the others. Gathering
# takes fewer calls and slicing less memory traffic.
_GATHERED = 2
_UNDERFLOW = 1e-30


class Product:
    """Multiplies polynomials held as (coefficient, column)."""

    def __init__(self, unknowns: int, device: str) -> None:
        inner = unknowns if unknowns <= _GATHERED + 1 else _GATHERED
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


class _Round(NamedTuple):
    made: slice
    left: Tensor
    right: Tensor
    parents: Tensor  # these three serve the way back down
    children: Tensor
    siblings: Tensor


class Ladders:
    """Many ladders at once, each a list of columns, multiplied pairwise in a few rounds."""

    def __init__(self, ladders: Sequence[Sequence[int]], unknowns: int, device: str) -> None:
        def tensor(values: Sequence[int]) -> Tensor:
            return torch.as_tensor(np.array(values, dtype=np.int64), device=device)

        self._product, self._leaves = Product(unknowns, device), sum(map(len, ladders))
        owner = np.empty(self._leaves, dtype=np.int64)
        for index, ladder in enumerate(ladders):
            owner[list(ladder)] = index
        longest = max(map(len, ladders))
        self._owner = tensor(owner.tolist())
        self._members = tensor(
            [c for ladder in ladders for c in [*ladder, *[self._leaves] * longest][:longest]]
        )
        # The column after the leaves is the polynomial 1, for a ladder that has only Q.
        self._nodes = self._leaves + 1
        open_nodes = [[*ladder, self._leaves][: max(len(ladder), 2)] for ladder in ladders]
        self._rounds: list[_Round] = []
        while max(map(len, open_nodes)) > 2:
            first, left, right = self._nodes, [], []
            for nodes in open_nodes:
                pairs = len(nodes) // 2 if len(nodes) > 2 else 0
                left += nodes[:pairs]
                right += nodes[pairs : 2 * pairs]
                nodes[: 2 * pairs] = range(self._nodes, self._nodes + pairs)
                self._nodes += pairs
            made = list(range(first, self._nodes))
            columns = (left, right, made * 2, left + right, right + left)
            self._rounds.append(_Round(slice(first, self._nodes), *map(tensor, columns)))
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
            rest = self._product(outside.index_select(1, parents), nodes.index_select(1, siblings))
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
            nodes[:, made] = self._product(nodes.index_select(1, left), nodes.index_select(1, right))
        left, right = nodes.index_select(1, self._roots).chunk(2, 1)
        totals = right.flip(0).mul_(left).sum(0)
        if totals.dtype == torch.float32 and totals.min() < _UNDERFLOW:
            return self._multiply(log_factors.double())
        padded = torch.nn.functional.pad(largest.double(), (0, 0, 0, 1))
        return nodes, totals, padded.index_select(0, self._members).view(len(totals), -1, chains).sum(1)
