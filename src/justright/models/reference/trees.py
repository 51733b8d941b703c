"""Decision trees as plain arrays, so that predicting and saving need no tree library."""

from dataclasses import dataclass

import numpy as np

LEAF = -1
_PATHS_PER_BLOCK = 50_000  # trees × rows that are walked at once: few enough to stay in cache


@dataclass(frozen=True)
class Trees:
    """The nodes of many trees, in one sequence. A child always comes after its parent."""

    roots: np.ndarray  # (n_trees,)
    split_columns: np.ndarray  # (n_nodes,), or LEAF
    thresholds: np.ndarray  # (n_nodes,)
    children: np.ndarray  # (n_nodes, 2): for rows at or below the threshold, and for the rest
    values: np.ndarray  # (n_nodes, n_outputs)

    def total(self, columns: np.ndarray) -> np.ndarray:
        """The sum of the trees' predictions, as (n_outputs, n_rows)."""
        columns = columns.astype(np.float32)  # as the trees saw them
        n_rows = columns.shape[1]
        sums = np.zeros((n_rows, self.values.shape[1]))
        step = max(_PATHS_PER_BLOCK // n_rows, 1)
        for first in range(0, len(self.roots), step):
            sums += self.values[self.leaves(columns, self.roots[first : first + step])].sum(axis=0)
        return sums.T

    def leaves(self, columns: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """The leaf that each row reaches from each root, as (n_roots, n_rows)."""
        n_rows = columns.shape[1]
        nodes, rows = np.repeat(roots, n_rows), np.tile(np.arange(n_rows), len(roots))
        moving = np.flatnonzero(self.split_columns[nodes] != LEAF)
        while moving.size:
            at = nodes[moving]
            cells = columns.take(self.split_columns[at] * n_rows + rows[moving])
            nodes[moving] = reached = self.children.take(2 * at + (cells > self.thresholds[at]))
            moving = moving[self.split_columns[reached] != LEAF]
        return nodes.reshape(len(roots), n_rows)
