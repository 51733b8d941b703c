"""How far a forest's loss is off when it is extrapolated from a third of its trees.

python -m benchmarks.fewer_trees [--tables FOLDER]

The truth is the whole forest on the same folds. Beside ours stand the third of the trees as they
are, and a whole forest of another seed, whose error no method could avoid.
"""

import argparse

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.tables import REGRESSION, add_tables_option, chosen_tables
from justright.api.setup import set_up
from justright.models.fewer_trees import FEWEST_TREES
from justright.validation.user_model import make_candidate

FEWEST_ROWS, MOST_ROWS = 1500, 3000
CHANGES = ({"min_samples_leaf": 2}, {"max_features": 0.3})


def errors(table):
    """For each change, the log ratio of each estimate to the truth."""
    rows = np.random.default_rng(0).permutation(len(table.y))[:MOST_ROWS]
    forest = RandomForestRegressor if table.task == REGRESSION else RandomForestClassifier
    evaluator = set_up(table.numbers()[rows], table.y[rows], {}, [forest()]).evaluator

    def loss(model, fewer_trees=False):
        candidate = make_candidate(evaluator, model)
        return evaluator.evaluate_all([candidate], "", fewer_trees=fewer_trees)[0].loss.value

    for change in CHANGES:
        found = [
            loss(forest(**change), fewer_trees=True),
            loss(forest(FEWEST_TREES, **change)),
            loss(forest(random_state=1, **change)),
        ]
        yield np.log(np.array(found) / loss(forest(**change)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_tables_option(parser)
    tables = [table for table in chosen_tables(parser.parse_args()) if len(table.y) >= FEWEST_ROWS]
    found = np.array([each for table in tables for each in errors(table)])
    print(f"{len(found)} forests on {len(tables)} tables")
    for name, own in zip(("Extrapolated", "Few trees", "Another seed"), found.T, strict=True):
        spread, worst = np.sqrt(np.mean(own**2)), np.abs(own).max()
        print(f"{name:14}mean {own.mean():+.1%}, root mean square {spread:.1%}, worst {worst:.1%}")


if __name__ == "__main__":
    main()
