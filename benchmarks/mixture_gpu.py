"""Check and time the CUDA path against the CPU on simulated mixtures: python -m benchmarks.mixture_gpu

It needs no data, and exits with 1 if a run fails to converge, to repeat itself, or to agree with the CPU.
"""

import math
import sys
import time

import torch

from genomc.mixture import Design, deconvolve, simulate_mixture

DESIGNS = [(3, 1), (4, 2, 1), (4, 3, 2, 1), (4, 3, 2, 1, 1)]


def analyse(case, people, device):
    start = time.perf_counter()
    run = deconvolve(case, contributors=people, device=device, seed=1)
    result = run.likelihood_ratio(f"donor{people}")
    return result.results[0], result.converged, time.perf_counter() - start


def main():
    if not torch.cuda.is_available():
        sys.exit("This installation of torch finds no CUDA device.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    faults = 0
    for proportions in DESIGNS:
        case = simulate_mixture(Design(proportions=proportions, template=3000), seed=1).case()
        (cpu, *_), (first, *_), (second, *_) = runs = [
            analyse(case, len(proportions), device) for device in ("cpu", "cuda", "cuda")
        ]
        gap = abs(cpu.log10_lr - first.log10_lr) / math.hypot(cpu.mcse, first.mcse)
        sound = all(converged for _, converged, _ in runs) and first == second and gap < 4
        faults += not sound
        print(
            f"{len(proportions)} unknowns: CPU {runs[0][2]:.1f} s, CUDA {runs[2][2]:.1f} s, "
            f"{torch.cuda.max_memory_allocated() / 2**20:.0f} MiB, log10 LR {cpu.log10_lr:.3f} and "
            f"{first.log10_lr:.3f}: {'ok' if sound else 'FAULT'}",
            flush=True,
        )
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
