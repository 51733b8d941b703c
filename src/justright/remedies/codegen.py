"""Python source that rebuilds an estimator, for the user to paste."""

import sys
import textwrap
from collections import defaultdict
from dataclasses import dataclass, field
from keyword import iskeyword
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline, make_union

import justright
from justright.models.adapter import Adapter, as_last_step, unfitted
from justright.models.describe import changed_params
from justright.models.families.registry import library_of
from justright.models.introspection import parts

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


@dataclass(frozen=True)
class Code:
    imports: frozenset[tuple[str, str]] = frozenset()  # each a module and a name in it
    lines: tuple[str, ...] = ()

    def __add__(self, other: "Code") -> "Code":
        return Code(self.imports | other.imports, self.lines + other.lines)

    def __str__(self) -> str:
        by_module = defaultdict(list)
        for module, name in sorted(self.imports):
            by_module[module].append(name)
        own = ["import justright as jr"] if by_module.pop("justright", None) else []
        others = (f"from {module} import {', '.join(names)}" for module, names in by_module.items())
        return "\n".join([*own, *others, *self.lines])


@dataclass
class Source:
    """Collects the imports that its expressions need."""

    imports: set[tuple[str, str]] = field(default_factory=set)

    def name(self, thing: Any) -> str:
        """Of a class or a function, which is imported from its public module."""
        name, module = str(thing.__name__), thing.__module__
        if module.startswith("justright.") and name in justright.__all__:
            self.imports.add(("justright", name))
            return f"jr.{name}"
        public = module.partition("._")[0]
        is_public = getattr(sys.modules.get(public), name, None) is thing
        self.imports.add((public if is_public else module, name))
        return name

    def of(self, value: Any) -> str:
        """An expression for an estimator, or for the value of a parameter."""
        if isinstance(value, Pipeline):
            return self.call(make_pipeline, [self.of(step) for _, step in value.steps])
        if isinstance(value, FeatureUnion):
            return self.call(make_union, [self.of(step) for _, step in value.transformer_list])
        if hasattr(value, "get_params"):
            return self.call(type(value), self.keywords(changed_params(value)))
        if isinstance(value, float) and not np.isfinite(value):
            return f"float('{value}')"
        if isinstance(value, np.ndarray | np.generic):
            return self.of(value.tolist())
        if isinstance(value, list):
            return enclosed("[", [self.of(item) for item in value], "]")
        if isinstance(value, tuple):
            items = [self.of(item) for item in value]
            return f"({items[0]},)" if len(items) == 1 else enclosed("(", items, ")")
        if isinstance(value, dict):
            entries = (f"{self.of(key)}: {self.of(item)}" for key, item in value.items())
            return "{" + ", ".join(entries) + "}"
        return repr(value)

    def keywords(self, values: dict[str, Any]) -> list[str]:
        if all(name.isidentifier() and not iskeyword(name) for name in values):
            return [f"{name}={self.of(value)}" for name, value in values.items()]
        return [f"**{self.of(values)}"]

    def call(self, function: Any, arguments: list[str]) -> str:
        return enclosed(f"{self.name(function)}(", arguments, ")")

    def copy_of(self, model: Any) -> str:
        """An expression for an unfitted copy of the variable `model`."""
        clones = all(library_of(part).clonable(part) is None for part in parts(model))
        return f"{self.name(clone if clones else unfitted)}(model)"

    def behind(self, steps: list[Any], model: Any) -> str:
        """The line that puts these steps before `model`."""
        last = "model" if as_last_step(model) is model else self.call(Adapter, ["model"])
        return f"model = {self.call(make_pipeline, [*map(self.of, steps), last])}"

    def code(self, *lines: str) -> Code:
        return Code(frozenset(self.imports), lines)


def rebuilding(model: Any) -> Code:
    source = Source()
    return source.code(f"model = {source.of(model)}")
