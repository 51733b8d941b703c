"""Time two ways of doing a thing, side by side."""

import time
import tracemalloc
import warnings


def best_time(work, seconds=2.0, most=15):
    """The quickest of several runs, and the last result. Only a very long job is run just once."""
    times = []
    with warnings.catch_warnings(action="ignore"):
        while len(times) < most and (sum(times) < seconds or (len(times) < 2 and times[0] < 4)):
            started = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - started)
    # Idle BLAS and OpenMP threads spin for a while, at the expense of whatever is timed next.
    time.sleep(0.2)
    return min(times), result


def ratio_cell(works):
    """For a table: how many times quicker the first of two works is, and its own time."""
    ours, theirs = (best_time(work, 0.5)[0] for work in works)
    return f"{theirs / ours:.1f} ({1000 * ours:,.1f} ms)"


def peak_megabytes(work):
    """What Python and NumPy allocate at most, in this process."""
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore"):
        work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20
