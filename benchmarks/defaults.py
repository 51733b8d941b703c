"""The default selection's loss on unseen rows, as a ratio to the classic recipe's.

python -m benchmarks.defaults [--tables FOLDER] [--seed N]

The classic recipe is a plain polynomial with λ from 0, 0.01 ... 10.24, at the lowest validation
loss. Up to 4,000 rows select, and the rest (at least 30%) are unseen.
"""

import argparse
import warnings

import numpy as np

import justright as jr
from benchmarks.tables import add_tables_option, chosen_tables

RULES = ("lowest", "simplest")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_tables_option(parser)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    ratios = []
    for table in chosen_tables(options):
        place = np.random.default_rng(options.seed).permutation(len(table.y))
        split = np.where(place < min(4000, 0.7 * len(place)), "train", "test")

        def selected(table=table, split=split, **recipe):
            with warnings.catch_warnings(action="ignore"):
                return jr.select(table.X, table.y, task=table.task, split=split, **recipe)

        classic = selected(basis="plain", lambdas="classic", rule="lowest")
        ours = [selected(rule=rule) for rule in RULES]
        ratios.append([each.test_loss.value / classic.test_loss.value for each in ours])
        shown = (f"{r:.3f} {each.description:48}" for r, each in zip(ratios[-1], ours, strict=True))
        print(f"{table.name:20}{classic.description:34}", *shown, flush=True)
    for rule, own in zip(RULES, np.transpose(ratios), strict=True):
        print(
            f"{rule}: geometric mean {np.exp(np.log(own.clip(0.7)).mean()):.3f} (floored at 0.7), "
            f"worst {own.max():.3f}, above 1.03 on {np.sum(own > 1.03)} of {len(own)} tables"
        )


if __name__ == "__main__":
    main()
