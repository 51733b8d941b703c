"""The models that can be asked for by name, where the command line's help can read them quickly."""

MODEL_NAMES = ("linear", "svm", "neighbours", "tree", "forest", "boosting", "neural")
