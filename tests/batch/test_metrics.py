import math

import numpy as np
import pandas as pd
import pytest

from genomc.validation import metrics


def sound_lrs(cases=300, seed=1):
    """ln LR ~ N(±μ, 2μ) is exactly calibrated. Mixtures differ in μ and in their number of donors."""
    rng, tables = np.random.default_rng(seed), []
    for case in range(cases):
        mu, people = rng.uniform(1, 8), rng.integers(2, 5)
        donor = np.arange(30) < people
        log10_lr = rng.normal(np.where(donor, mu, -mu), math.sqrt(2 * mu)) / math.log(10)
        tables.append(
            pd.DataFrame({"case": case, "suspect": range(30), "donor": donor, "log10_lr": log10_lr})
        )
    return pd.concat(tables, ignore_index=True)


def test_cllr_by_hand():
    lrs = pd.DataFrame({"donor": [True, True, False], "log10_lr": [1, -math.inf, 0]})
    assert metrics.cllr(lrs) == pytest.approx(((math.log2(1.1) + math.log2(1 + 1e10)) / 2 + 1) / 2)


def test_sound_lrs_pass_and_inflated_ones_fail():
    lrs = sound_lrs()
    bins = metrics.calibration(lrs)
    assert (abs(bins.observed - bins.stated) < bins.high - bins.low).all()
    assert metrics.non_donor_rates(lrs).holds.all()
    inflated = lrs.assign(log10_lr=lrs.log10_lr + 2)
    bins = metrics.calibration(inflated).set_index("from").loc[0:]
    assert not bins.holds.any()
    assert (bins.stated - bins.observed).tolist() == pytest.approx([2, 2, 2], abs=0.3)
    assert not metrics.non_donor_rates(inflated).holds.all()


def test_precision_pools_only_lrs_that_are_held_to_it():
    repeats = pd.DataFrame(
        {"case": "a", "suspect": list("xxyyzz"), "log10_lr": [5, 5.2, 1, 1, -9, -math.inf], "mcse": 0.1}
    )
    assert metrics.precision(repeats) == pytest.approx(
        {"mixtures": 1, "lrs": 2, "pooled_sd": 0.1, "stated_mcse": 0.1, "widest_range": 0.2}
    )
