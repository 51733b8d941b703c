"""Time and peak memory of `justright diagnose` on Parquet files of 8 columns, as a whole process.

python -m benchmarks.large [ROWS,TASK ...]   such as 2000000,regression
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

CASES = ("2000000,regression", "20000000,regression", "5000000,classification")
CHUNK = 1_000_000


def write(path, rows, classifies):
    rng = np.random.default_rng(0)
    schema = pa.schema([(name, pa.float64()) for name in [*"abcdefgh", "y"]])
    with pq.ParquetWriter(path, schema) as file:
        for start in range(0, rows, CHUNK):
            x = rng.normal(size=(8, min(CHUNK, rows - start)))
            y = x[0] - x[1] * x[2] / 2 + np.sin(x[3]) + rng.logistic(size=x.shape[1])
            file.write_table(pa.table([*x, (y > 0) * 1.0 if classifies else y], schema=schema))


def run_justright(*arguments):
    """The seconds and the peak resident GiB of one command."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "justright", *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"justright {' '.join(map(str, arguments))} failed")
    # Linux counts kibibytes, and macOS bytes.
    return time.perf_counter() - started, usage.ru_maxrss / 2 ** (
        30 if sys.platform == "darwin" else 20
    )


def main(cases):
    print("| Rows | Task | Time | Peak memory |\n| --- | --- | --- | --- |")
    for case in cases:
        rows, task = case.split(",")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "table.parquet"
            write(path, int(rows), task == "classification")
            seconds, peak = run_justright("diagnose", path, "--target", "y")
        print(f"| {int(rows):,} | {task} | {seconds:.0f} s | {peak:.2f} GiB |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
