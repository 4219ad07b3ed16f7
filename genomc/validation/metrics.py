"""How good a set of LRs of known truth is.

Each function takes a table with a row for each person tested against each mixture: `case`, `suspect`, `donor`
(true or false), `log10_lr` (−inf for an exclusion) and `mcse`. People tested against one mixture are not
independent, so every interval comes from resampling whole mixtures.
"""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

CLIP = 10.0
TEMPLATE_BANDS = (0, 10, 20, 40, 80, 160, math.inf)  # pg of the donor's own DNA
SHARE_BANDS = (0, 0.1, 0.2, 0.4, 0.6, math.inf)
_RESAMPLES = 2000
_LN10 = math.log(10)


def cllr(lrs: pd.DataFrame) -> float:
    """The log-likelihood-ratio cost in bits: 0 is perfect, and always answering LR = 1 scores 1."""
    wrong_way = lrs.log10_lr.clip(-CLIP, CLIP) * np.where(lrs.donor, -_LN10, _LN10)
    costs = np.logaddexp(0, wrong_way).groupby(lrs.donor).mean()
    return float(costs.mean() / math.log(2)) if len(costs) == 2 else math.nan


def by_contributors(lrs: pd.DataFrame) -> pd.DataFrame:
    groups = [(str(number), group) for number, group in lrs.groupby("people")] + [("all", lrs)]
    return pd.DataFrame(
        {
            "people": label,
            "mixtures": group.case.nunique(),
            "cllr": cllr(group),
            **_donor_figures(group[group.donor]),
            "non_donors": int((~group.donor).sum()),
            "non_donors_above_1": int((group.log10_lr[~group.donor] > 0).sum()),
            "highest_non_donor": group.log10_lr[~group.donor].max(),
        }
        for label, group in groups
    )


def donors_by(lrs: pd.DataFrame, column: str, bands: tuple[float, ...]) -> pd.DataFrame:
    """True donors' LRs in bands of `column`."""
    donors = lrs[lrs.donor]
    groups = donors.groupby(pd.cut(donors[column].astype(float), bands, right=False), observed=True)
    return pd.DataFrame(
        {"from": band.left, "to": band.right, **_donor_figures(group)} for band, group in groups
    )


def non_donor_rates(lrs: pd.DataFrame) -> pd.DataFrame:
    """The share of non-donors with an LR above x, which for sound LRs is at most 1 / x."""
    others, rows = lrs[~lrs.donor], []
    for x in (1, 10, 100, 1000) if len(others) else ():
        above = others.log10_lr > math.log10(x)
        count, tested = _resampled_sums(others.case, above, 1)
        low, high = np.quantile(count / tested, [0.025, 0.975])
        rows.append({"lr_above": x, "count": above.sum(), "share": above.mean(), "low": low, "high": high})
    return pd.DataFrame(
        {**row, "bound": 1 / row["lr_above"], "holds": row["low"] <= 1 / row["lr_above"]} for row in rows
    )


def calibration(lrs: pd.DataFrame) -> pd.DataFrame:
    """In each bin of log10 LR from −3 to 3, the LR that was stated beside the one that the outcomes imply.

    A mixture's prior odds are its donors over its non-donors. With the LR they give each person a chance of
    being a donor, and a bin's donors should number the sum of those chances. Half a person is added on each
    side, so that a bin with no donor still has finite odds.
    """
    prior = lrs.groupby("case").donor.transform("mean")
    rows = []
    for low in range(-3, 3):
        inside = lrs.log10_lr.between(low, low + 1, inclusive="left") & (prior > 0) & (prior < 1)
        if not inside.any():
            continue
        chance = expit((logit(prior) + _LN10 * lrs.log10_lr.clip(-CLIP, CLIP)).where(inside, -np.inf))
        sums = lrs.donor & inside, chance, inside
        donors, expected, tested = (float(column.sum()) for column in sums)
        stated = lrs.log10_lr[inside].mean()
        bounds = np.quantile(_odds_gap(*_resampled_sums(lrs.case, *sums)), [0.025, 0.975])
        if donors in (0, tested):  # resampling cannot supply a kind of person that the bin lacks
            unseen = tested * (1 - 0.025 ** (1 / tested))
            bounds = _odds_gap(
                np.clip([donors - unseen, donors + unseen], -0.49, tested + 0.49), expected, tested
            )
        rows.append({
            "from": low, "to": low + 1, "people": int(tested), "donors": int(donors),
            "expected_donors": expected, "stated": stated,
            "observed": stated + _odds_gap(donors, expected, tested),
            "low": stated + bounds[0], "high": stated + bounds[1], "holds": bounds[0] <= 0 <= bounds[1],
        })  # fmt: skip
    return pd.DataFrame(rows)


def precision(repeats: pd.DataFrame) -> dict[str, float]:
    """The spread of log10 LR over seeds beside its stated error, for LRs that are held to a precision."""
    groups = repeats.groupby(["case", "suspect"]).log10_lr
    kept = repeats[(groups.transform("min") > -3) & (groups.transform("size") > 1)]
    if kept.empty:
        return {}
    groups = kept.groupby(["case", "suspect"]).log10_lr
    return {
        "mixtures": kept.case.nunique(),
        "lrs": groups.ngroups,
        "pooled_sd": math.sqrt(groups.var().mean()),
        "stated_mcse": math.sqrt((kept.mcse**2).mean()),
        "widest_range": float((groups.max() - groups.min()).max()),
    }


def wrong_number(right: pd.DataFrame, wrong: pd.DataFrame) -> dict[str, float]:
    """What assuming another number of contributors does, on the mixtures that could be analysed both ways."""
    both = right.merge(
        wrong[["case", "suspect", "log10_lr"]], on=["case", "suspect"], suffixes=("_right", "")
    )
    if both.empty:
        return {"mixtures": 0}
    donors, others = both[both.donor], both[~both.donor]
    change = donors.log10_lr.clip(lower=-CLIP) - donors.log10_lr_right.clip(lower=-CLIP)
    return {
        "mixtures": both.case.nunique(),
        "median_donor_change": change.median(),
        "worst_donor_change": change.min(),
        "donors_below_1": int((donors.log10_lr < 0).sum()),
        "donors_below_1_before": int((donors.log10_lr_right < 0).sum()),
        "non_donors_above_1": int((others.log10_lr > 0).sum()),
        "non_donors_above_1_before": int((others.log10_lr_right > 0).sum()),
    }


def _donor_figures(donors: pd.DataFrame) -> dict[str, float]:
    return {
        "donors": len(donors),
        "median_donor": donors.log10_lr.median(),
        "lowest_donor": donors.log10_lr.min(),
        "donors_below_1": int((donors.log10_lr < 0).sum()),
    }


def _odds_gap(donors: NDArray | float, expected: NDArray | float, tested: NDArray | float) -> NDArray:
    return (logit((donors + 0.5) / (tested + 1)) - logit((expected + 0.5) / (tested + 1))) / _LN10


def _resampled_sums(cases: pd.Series, *columns: pd.Series | int) -> NDArray[np.float64]:
    """(column, resample): each column's total over mixtures drawn with replacement."""
    totals = pd.DataFrame(dict(enumerate(columns))).groupby(cases).sum().to_numpy(dtype=float)
    counts = np.random.default_rng(0).multinomial(len(totals), [1 / len(totals)] * len(totals), _RESAMPLES)
    return (counts @ totals).T
