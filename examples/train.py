"""A model of the tutorial's houses, for `justright diagnose --model train:build_pipeline`."""

from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import justright as jr


def build_pipeline():
    return make_pipeline(jr.PrepareColumns(), DecisionTreeRegressor())
