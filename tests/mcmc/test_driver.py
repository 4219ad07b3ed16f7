from typing import NamedTuple

import numpy as np
import pytest

from genomc import mcmc
from genomc.errors import InputError


class Point(NamedTuple):
    x: float
    y: float


def correlated_normal(rho=0.6):
    """x by Metropolis–Hastings with a lopsided proposal, y by Gibbs."""

    def propose(point, rng):
        step = rng.normal(0.5, 1.5)
        return point._replace(x=point.x + step), ((step - 0.5) ** 2 - (step + 0.5) ** 2) / (2 * 1.5**2)

    walk = mcmc.MetropolisHastings(lambda p: -((p.x - rho * p.y) ** 2) / (2 * (1 - rho**2)), propose)
    draw = mcmc.Gibbs(lambda p, rng: p._replace(y=rng.normal(rho * p.x, np.sqrt(1 - rho**2))))

    class Resumable(mcmc.KernelModel):
        state_type = Point

    return Resumable(
        initial=lambda rng: Point(*rng.normal(0, 5, 2)),
        kernel=mcmc.Cycle([walk, mcmc.Choice([walk, draw], [0.3, 0.7])]),
        record=lambda p: {"x": p.x, "xy": p.x * p.y},
    )


def test_composed_kernels_keep_the_target():
    run = mcmc.sample(correlated_normal(), mcmc.Stopping(precision=0.03), seed=1)
    assert run.converged
    for name, truth in {"x": 0, "xy": 0.6}.items():
        assert mcmc.mcse(run.draws[name]) <= 0.03
        assert abs(run.draws[name].mean() - truth) < 4 * mcmc.mcse(run.draws[name])


def test_digits_do_not_depend_on_threads():
    one, four = (mcmc.Sampler(correlated_normal(), seed=3, threads=n).run(mcmc.Stopping(0.1)) for n in (1, 4))
    assert np.array_equal(one.draws["x"], four.draws["x"])


@pytest.mark.parametrize("limit", [{"max_draws": 200}, {"max_time": 0}])
def test_a_run_cut_short_has_not_converged(limit):
    assert not mcmc.sample(correlated_normal(), mcmc.Stopping(precision=0.001, **limit), seed=1).converged


def test_a_resumed_run_gives_the_digits_of_an_unbroken_one(tmp_path):
    def interrupt(progress):
        if progress.draws > 420:
            raise KeyboardInterrupt

    stopping, path = mcmc.Stopping(precision=0.04), tmp_path / "run.npz"
    first = mcmc.Sampler(
        correlated_normal(), seed=5, progress=interrupt, checkpoint=mcmc.Checkpoint(path, "a", interval=0)
    )
    with pytest.raises(KeyboardInterrupt):
        first.run(stopping)
    resumed = mcmc.Sampler(correlated_normal(), checkpoint=mcmc.Checkpoint(path, "a", resume=True))
    unbroken = mcmc.sample(correlated_normal(), stopping, seed=5)
    assert np.array_equal(resumed.run(stopping).draws["xy"], unbroken.draws["xy"])
    with pytest.raises(InputError, match="other inputs"):
        mcmc.Sampler(correlated_normal(), checkpoint=mcmc.Checkpoint(path, "b", resume=True))
    other_state = correlated_normal()
    other_state.state_type = NamedTuple("Other", [("z", float)])
    with pytest.raises(InputError, match="another version"):
        mcmc.Sampler(other_state, checkpoint=mcmc.Checkpoint(path, "a", resume=True))


def test_chains_stuck_apart_never_pass():
    stuck = np.repeat(np.array([0.0, 0.0, 1.0, 1.0])[:, None], 100, axis=1)
    assert mcmc.rhat(stuck) > 2
    assert mcmc.rhat(np.ones((4, 100))) == 1


def test_nan_rejects():
    assert not mcmc.accepts(np.nan, 1.0)


def test_draws_survive_the_disk(tmp_path):
    draws = {"x": np.arange(24.0).reshape(2, 4, 3)}
    mcmc.write_draws(tmp_path / "draws.nc", {"posterior": draws}, {"x": ["locus"]}, {"locus": list("abc")})
    assert np.array_equal(mcmc.read_draws(tmp_path / "draws.nc")["posterior"]["x"], draws["x"])
