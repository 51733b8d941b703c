"""Python source that rebuilds an estimator, for the user to paste."""

import inspect
import sys
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline

WIDEST = 76


def enclosed(opening: str, items: list[str], closing: str) -> str:
    """On one line if they fit, else indented on as many as they need."""
    line = f"{opening}{', '.join(items)}{closing}"
    if len(line) <= WIDEST and "\n" not in line:
        return line
    lines: list[str] = []
    for item in items:
        if lines and max(map(len, items)) < 25 and len(lines[-1]) + len(item) < WIDEST - 16:
            lines[-1] += f" {item},"
        else:
            lines.append(f"{item},")
    return "\n".join([opening, *(textwrap.indent(each, "    ") for each in lines), closing])


@dataclass
class Source:
    """Collects the imports that its expressions need."""

    imports: set[str] = field(default_factory=set)

    def name(self, thing: Any) -> str:
        module = thing.__module__
        if module.startswith("justright."):
            self.imports.add("import justright as jr")
            return f"jr.{thing.__name__}"
        public = module.partition("._")[0]
        if getattr(sys.modules.get(public), thing.__name__, None) is thing:
            module = public
        if thing.__name__ == "clone":
            module = "sklearn.base"
        self.imports.add(f"from {module} import {thing.__name__}")
        return str(thing.__name__)

    def of(self, value: Any) -> str:
        if isinstance(value, Pipeline | FeatureUnion):
            is_pipeline = isinstance(value, Pipeline)
            steps = value.steps if is_pipeline else value.transformer_list
            maker = "make_pipeline" if is_pipeline else "make_union"
            self.imports.add(f"from sklearn.pipeline import {maker}")
            return enclosed(f"{maker}(", [self.of(step) for _, step in steps], ")")
        if hasattr(value, "get_params"):
            defaults = inspect.signature(type(value)).parameters
            changed = [
                f"{name}={self.of(given)}"
                for name, given in value.get_params(deep=False).items()
                if name not in defaults or repr(given) != repr(defaults[name].default)
            ]
            return enclosed(f"{self.name(type(value))}(", changed, ")")
        if isinstance(value, np.ndarray | np.generic):
            return self.of(value.tolist())
        if isinstance(value, list):
            return enclosed("[", [self.of(item) for item in value], "]")
        if isinstance(value, tuple):
            items = [self.of(item) for item in value]
            return f"({items[0]},)" if len(items) == 1 else enclosed("(", items, ")")
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {self.of(item)}" for key, item in value.items()) + "}"
        return repr(value)

    def program(self, *lines: str) -> str:
        imports = sorted(self.imports, key=lambda line: (line.startswith("from"), line))
        return "\n".join([*imports, *lines])


def rebuilding(model: Any) -> str:
    source = Source()
    return source.program(f"model = {source.of(model)}")
