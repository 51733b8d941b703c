"""`select` at degree ≤ 3 on a GPU, transfer included, beside all the host's cores.

python -m benchmarks.gpu [ROWS]
"""

import sys
from functools import partial

import numpy as np

import justright as jr
from benchmarks.selection_speed import LAMBDAS, table
from benchmarks.timing import best_time

GRIDS = {"default grid": {}, "plain basis, 12 λ": {"basis": "plain", "lambdas": LAMBDAS}}


def main(rows):
    print("| Case | CPU | GPU | Ratio | Losses differ | Predictions differ |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in ("ridge", "logistic"):
        X, y = table(rows, 10, classifies=name == "logistic")
        for grid, options in GRIDS.items():
            work = partial(jr.select, X, y, degrees=[1, 2, 3], **options)
            # The first call compiles CuPy's kernels, once for a machine.
            work(device="cuda")
            gpu_time, gpu = best_time(partial(work, device="cuda"))
            cpu_time, cpu = best_time(work)
            losses = np.abs(gpu.results["cv_loss"] / cpu.results["cv_loss"] - 1).max()
            method = "predict" if name == "ridge" else "predict_proba"
            found = [getattr(each.model, method)(X[:10_000]) for each in (gpu, cpu)]
            apart = np.ptp(found, axis=0).max()
            print(
                f"| {name}, {grid} | {cpu_time:.3g} s | {gpu_time:.3g} s "
                f"| {cpu_time / gpu_time:.1f}× | {losses:.0e} | {apart:.0e} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000)
