"""Python source that rebuilds an estimator, for the user to paste."""

import inspect
import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline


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
            return f"{maker}({', '.join(self.of(step) for _, step in steps)})"
        if hasattr(value, "get_params"):
            defaults = inspect.signature(type(value)).parameters
            changed = [
                f"{name}={self.of(given)}"
                for name, given in value.get_params(deep=False).items()
                if name not in defaults or repr(given) != repr(defaults[name].default)
            ]
            return f"{self.name(type(value))}({', '.join(changed)})"
        if isinstance(value, np.ndarray | np.generic):
            return self.of(value.tolist())
        if isinstance(value, list):
            return f"[{', '.join(map(self.of, value))}]"
        if isinstance(value, tuple):
            return f"({', '.join(map(self.of, value))}{',' * (len(value) == 1)})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {self.of(item)}" for key, item in value.items()) + "}"
        return repr(value)

    def program(self, *lines: str) -> str:
        imports = sorted(self.imports, key=lambda line: (line.startswith("from"), line))
        return "\n".join([*imports, *lines])


def rebuilding(model: Any) -> str:
    source = Source()
    return source.program(f"model = {source.of(model)}")
