"""The MCMC core. It knows no genetics. HMC needs torch, so it is imported apart: `genomc.mcmc.hmc`."""

from genomc.mcmc.chains import KernelModel, assess_all
from genomc.mcmc.checkpoint import Checkpoint
from genomc.mcmc.diagnostics import ess, mcse, rhat
from genomc.mcmc.driver import (
    Assessment,
    Draws,
    Model,
    Progress,
    Run,
    Sampler,
    Stopping,
    choose_seed,
    draw_seed,
    sample,
)
from genomc.mcmc.kernels import Choice, Cycle, Gibbs, Kernel, MetropolisHastings, MoveInfo, accepts
from genomc.mcmc.storage import read_draws, write_draws

__all__ = [
    "Assessment",
    "Checkpoint",
    "Choice",
    "Cycle",
    "Draws",
    "Gibbs",
    "Kernel",
    "KernelModel",
    "MetropolisHastings",
    "Model",
    "MoveInfo",
    "Progress",
    "Run",
    "Sampler",
    "Stopping",
    "accepts",
    "assess_all",
    "choose_seed",
    "draw_seed",
    "ess",
    "mcse",
    "read_draws",
    "rhat",
    "sample",
    "write_draws",
]
