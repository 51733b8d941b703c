"""Other libraries' objects, kept in one skops archive and loaded only if their types are trusted.

One of our objects inside theirs is left out of the archive, which would name its class. An empty
estimator holds its place, and it is stored as data beside the archive. So is a PyTorch
network, and the classes and functions of PyTorch and skorch are listed there by name.
"""

import io
import pickle
import sys
from collections.abc import Collection
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

import pandas as pd
import skops.io
from sklearn.base import BaseEstimator

from justright.errors import InputError
from justright.persistence import networks
from justright.persistence.serialization import decode, encode, from_text, is_ours, to_text

# Besides the types that skops trusts, the estimators of these libraries are known.
_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost", "imblearn")
# So are the parts that they hold. A file may call these with any arguments, so each must only
# compute. SciPy's distributions are absent because they `exec` a string of their state.
_KNOWN_MODULES = {
    "sklearn._loss.loss",
    "sklearn.feature_selection._mutual_info",
    "sklearn.feature_selection._univariate_selection",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._classification",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._ranking",
    "sklearn.metrics._regression",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
    "sklearn.neural_network._stochastic_optimizers",
    "sklearn.utils._metadata_requests",
}
_KNOWN_NAMES = {
    "builtins.object",
    "builtins.print",
    "catboost.core.CatBoostClassifier",
    "catboost.core.CatBoostRegressor",
    "collections.OrderedDict",
    "functools.partial",
    "lightgbm.basic.Booster",
    "numpy.dtype",
    "numpy.number",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.impute._iterative._ImputerTriplet",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
}


def pack(objects: list[Any]) -> dict[str, Any]:
    """`objects` grows by those that are found inside ours, inside theirs."""
    places: dict[int, Any] = {}
    inside: list[Any] = []
    libraries = set()

    # The copy is made by pickling, which visits every part. These bytes never leave this function.
    class Writer(pickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            library = type(value).__module__.partition(".")[0]
            is_data = is_ours(value) or networks.kind_of(type(value)) in networks.WITH_STATE
            if not is_data and (library in networks.LIBRARIES or networks.name_of(value)):
                name = networks.name_of(value) or f"{library}'s {type(value).__name__}"
                raise TypeError(f"it holds {name} outside a network's own arguments and layers")
            if hasattr(type(value), "fit") and not is_ours(value):
                libraries.add(library)
            if isinstance(value, pd.Index):  # skops cannot restore one.
                return value.to_numpy()
            if is_data and id(value) not in places:
                places[id(value)] = BaseEstimator()
                inside.append(encode(value, objects))
            return id(value) if is_data else None

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: Any) -> Any:
            return places[key] if isinstance(key, int) else key

    writer = Writer(buffer := io.BytesIO())
    names = {}
    for position, one in enumerate(objects):
        if name := networks.name_of(one):
            names[str(position)] = name
            libraries.add(name.partition(".")[0])
        writer.dump(None if name else one)
    buffer.seek(0)
    reader = Reader(buffer)
    archive = skops.io.dumps(([reader.load() for _ in objects], list(places.values())))
    # skops writes some objects that it cannot read, which is better found out now.
    skops.io.loads(archive, skops.io.get_untrusted_types(data=archive))
    versions = {name: one for name in sorted(libraries) if (one := version_of(name))}
    return {"libraries": versions, "inside": inside, "names": names, "skops": to_text(archive)}


def unpack(stored: dict[str, Any], allow: Collection[str]) -> list[Any]:
    archive = from_text(stored["skops"])
    types = skops.io.get_untrusted_types(data=archive)
    names = stored.get("names", {})
    # skops would hand such an object its state, which is a pickle.
    if any(name.partition(".")[0] in networks.LIBRARIES for name in types):
        raise TypeError("its archive holds PyTorch objects, which justright never puts there")
    unknown = [name for name in types if not _is_known(name)]
    unknown += [name for name in names.values() if not networks.is_known(name)]
    if unknown := [name for name in dict.fromkeys(unknown) if name not in allow]:
        raise InputError(
            "The model holds types that justright does not know, and loading them runs their "
            f"code. If you trust the file, give allow={unknown} or --allow {','.join(unknown)}."
        )
    objects, places = skops.io.loads(archive, types)
    for position, name in names.items():
        objects[int(position)] = resolve_name(name)
    for place, part in zip(places, decode(stored["inside"], objects), strict=True):
        vars(place).update(vars(part))
        place.__class__ = type(part)
    return objects


def version_of(library: str) -> str | None:
    """Of a library that is already imported: a file cannot ask for an import this way."""
    return getattr(sys.modules.get(library), "__version__", None)


def _is_known(name: str) -> bool:
    if name in _KNOWN_NAMES:
        return True
    if (library := name.partition(".")[0]) not in _LIBRARIES:
        return False
    import_module(library)
    module, _, attribute = name.rpartition(".")
    found = getattr(sys.modules.get(module), attribute, None)
    is_estimator = isinstance(found, type) and issubclass(found, BaseEstimator)
    # A module's names include whatever it has imported.
    is_its_own = getattr(found, "__module__", None) == module
    return is_its_own and (is_estimator or module in _KNOWN_MODULES)
