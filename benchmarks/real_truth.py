"""Diagnose samples of large real tables, and compare each finding with the truth.

python -m benchmarks.real_truth [--development | --tables FOLDER] [--autogluon PYTHON] [WORD ...]
python -m benchmarks.real_truth --seeds 3 [WORD ...]

By default it runs the tables that nothing was tuned on. Words pick tables or models by name.
`populations.py` says how the truth is found.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

import justright as jr
from benchmarks.populations import CACHE, SET_ASIDE, Population, cached, models, populations, truth
from benchmarks.tables import REGRESSION, add_tables_option

# A verdict is contradicted if it is just right although a peer gains this share,
PEER_GAIN = 0.08
# or names a fault whose true share is below this,
SLIGHT = 0.04
# or names bias alone where variance has this share, and over half of bias's.
LARGE_VARIANCE = 0.15
STABILITY_ROWS = 450


def contradiction(verdict: str, model: str, known: dict) -> str:
    """What the truth has against a verdict, or an empty string."""
    own, peers = known["models"][model], known["models"].values()
    variance = own["variance"] / own["loss"]
    floor = min(known["all_rows"], *(peer["loss"] - peer["variance"] for peer in peers))
    bias = 1 - variance - floor / own["loss"]
    peer_gain = 1 - min(peer["loss"] for peer in peers) / own["loss"]
    if verdict == "just_right" and peer_gain >= PEER_GAIN:
        return f"a peer gains {peer_gain:.0%}"
    if "bias" in verdict and bias < SLIGHT:
        return f"bias is {bias:.0%}"
    if "variance" in verdict and variance < SLIGHT:
        return f"variance is {variance:.0%}"
    if verdict == "high_bias" and variance >= max(LARGE_VARIANCE, bias / 2):
        return f"variance is {variance:.0%} too"
    return ""


def power_law_gain(curve) -> float:
    """From twice the rows, by a + b·x^−c fitted to the same curve."""

    def law(x, a, b, c):
        return a + b * x**-c

    x, losses = curve.sizes / curve.rows, curve.cv_losses / curve.cv_losses[-1]
    fitted = curve_fit(law, x, losses, [0.8, 0.2, 0.5], bounds=(0, [10, 10, 3]), max_nfev=5000)[0]
    return 1 - law(2, *fitted) / law(1, *fitted)


def autogluon(population: Population, python: str, cache: Path) -> dict[str, float]:
    def compute():
        X, y = population.sample()
        unseen, classifies = population.X[:SET_ASIDE], population.task != REGRESSION
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder, "in.npz"), X=X, y=y, unseen=unseen, classifies=classifies)
            script = Path(__file__).with_name("autogluon_peer.py")
            subprocess.run([python, "-P", script, folder], check=True)
            found = dict(np.load(Path(folder, "out.npz")))
        return {"loss": population.loss(found["predictions"]), "seconds": float(found["seconds"])}

    return cached(cache / f"{population.name}-{population.rows}-autogluon.json", compute)


def measure(population: Population, name: str, model, known: dict) -> dict:
    """One diagnosis beside the truth, which is unknown for the selected polynomial."""
    started = time.process_time()
    found = jr.diagnose(*population.sample(), model=model, task=population.task, n_jobs=1)
    best_model = found.best_model
    case = {
        "table": population.name,
        "model": name,
        "verdict": str(found.verdict),
        "seconds": time.process_time() - started,
        "best_loss": population.loss(population.predict(best_model)),
        "floor": found.floor.value / known["all_rows"],
        "floor_low": found.floor.low / known["all_rows"],
    }
    if model is None:
        return case
    own, fourfold = known["models"][name], found.curve.forecast(4)
    return case | {
        "against": contradiction(found.verdict, name, known),
        "variance": found.decomposition.shares["variance"],
        "true_variance": own["variance"] / own["loss"],
        "gain": next(each.gain.value for each in found.remedies if each.kind == "more_rows"),
        "true_gain": own["gain_2"],
        "power_law": power_law_gain(found.curve),
        "width": fourfold.high - fourfold.low,
        "covered": fourfold.low <= own["gain_4"] <= fourfold.high,
    }


def figures(cases: pd.DataFrame) -> dict[str, float]:
    error = (cases.variance - cases.true_variance).abs()
    return {
        "cases": len(cases),
        "contradicted": (cases.against != "").sum(),
        "variance ÷ true": (cases.variance / cases.true_variance).median(),
        "variance close %": 100 * (error <= np.maximum(cases.true_variance / 4, 0.025)).mean(),
        "2× error": 100 * (cases.gain - cases.true_gain).abs().mean(),
        "power law": 100 * (cases.power_law - cases.true_gain).abs().mean(),
        "4× width": 100 * cases.width.mean(),
        "4× covered %": 100 * cases.covered.mean(),
    }


def report(cases: pd.DataFrame) -> None:
    known = cases[cases.model != "selected"]
    if len(known):
        parts = [*known.groupby("model", sort=False), ("all", known)]
        print(pd.DataFrame({name: figures(part) for name, part in parts}).T.round(2).to_string())
    floors = cases.groupby("table", sort=False)[["floor", "floor_low"]].median()
    print(f"The floor ÷ the loss that all the rows reach:\n{floors.round(2).T.to_string()}")
    print(
        f"Its interval reaches that on {(floors.floor_low <= 1).sum()} of {len(floors)} tables, "
        f"and its low end is typically {floors.floor_low.median():.2f} of it."
    )
    if "autogluon_loss" in cases:
        ratios = cases.best_loss / cases.autogluon_loss
        alone = cases[cases.model == "selected"]
        print(
            f"best_model ÷ AutoGluon: {np.exp(np.log(ratios).mean()):.3f} (geometric mean), at "
            f"worst {ratios.max():.3f}, and above 1.10 in {(ratios > 1.1).sum()} of {len(cases)}. "
            f"Processor time: {cases.seconds.sum() / cases.autogluon_seconds.sum():.2f} of its, "
            f"and {alone.seconds.sum() / alone.autogluon_seconds.sum():.2f} without a model."
        )


def chosen_cases(options: argparse.Namespace):
    half = "development" if options.development else "reporting"
    for population in populations(half, options.tables):
        for name, model in (models(population.task) | {"selected": None}).items():
            if not options.words or {name, population.name} & set(options.words):
                yield population, name, model


def measure_truth(options: argparse.Namespace) -> None:
    cases = []
    for population, name, model in chosen_cases(options):
        case = measure(population, name, model, truth(population, options.cache))
        if options.autogluon:
            peer = autogluon(population, options.autogluon, options.cache)
            case |= {f"autogluon_{key}": value for key, value in peer.items()}
        cases.append(case)
        print(*(f"{v:.3g}" if isinstance(v, float) else v for v in case.values()), flush=True)
    report(pd.DataFrame(cases))


def measure_stability(options: argparse.Namespace) -> None:
    found = []
    for population, name, model in chosen_cases(options):
        X, y = (each[:STABILITY_ROWS] for each in population.sample())
        verdicts = [
            str(
                jr.diagnose(
                    X, y, model=model, task=population.task, random_state=seed, n_jobs=1
                ).verdict
            )
            for seed in range(options.seeds)
        ]
        print(population.name, name, *verdicts, flush=True)
        found.append(set(verdicts))
    print(
        f"{options.seeds} seeds agree in {sum(len(each) == 1 for each in found)} of {len(found)} "
        f"cases, and give opposite faults in "
        f"{sum({'high_bias', 'high_variance'} <= each for each in found)}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_tables_option(parser)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--autogluon", metavar="PYTHON", help="see autogluon_peer.py")
    parser.add_argument("--seeds", type=int, help="measure whether this many seeds agree instead")
    parser.add_argument("--cache", type=Path, default=CACHE, help="where the truths are kept")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    (measure_stability if options.seeds else measure_truth)(options)


if __name__ == "__main__":
    main()
