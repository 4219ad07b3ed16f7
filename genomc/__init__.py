"""Bayesian genetics by MCMC: `genomc.mixture`, `genomc.linkage`, and the `genomc.mcmc` core under both."""

__version__ = "0.2.1"
