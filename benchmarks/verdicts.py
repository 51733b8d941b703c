"""How often the verdict is right on simulated families, and how close the decomposition comes.

python -m benchmarks.verdicts [--tuning] [--draws N] [--skore] [--parts] [WORD ...]

By default it runs the families that no threshold was tuned on.
"""

import argparse
import contextlib
import io
import warnings
import zlib

import numpy as np

import justright as jr
from benchmarks.simulated import FAMILIES
from benchmarks.true_parts import selected_polynomial, true_parts

OPPOSITE = {"high_bias": "high_variance", "high_variance": "high_bias"}
# skore has no word for these, so a generous reading accepts the nearest that it has.
NEAR_ENOUGH = {
    "high_bias_and_variance": {"high_bias", "high_variance"},
    "no_signal": {"high_bias", "high_bias_and_variance"},
    "inconclusive": {"just_right", "high_bias", "high_variance", "high_bias_and_variance"},
}


def skore_verdict(family, X, y):
    import skore

    model = selected_polynomial(family.task) if family.model is None else family.model
    quiet = contextlib.redirect_stdout(io.StringIO())
    with quiet, warnings.catch_warnings(action="ignore"):
        report = skore.evaluate(model, X, y, splitter=5)
        others = [code[:6] for code in report.checks.available()[2:]]
        found = report.checks.summarize(ignore=others).frame()
    flagged = set(found.code[found.section == "issue"])
    return ["just_right", "high_variance", "high_bias", "high_bias_and_variance"][
        ("SKD001" in flagged) + 2 * ("SKD002" in flagged)
    ]


def parts_error(family, X, y, truth):
    """The largest error of a part, as a share of the true loss."""
    found = jr.decompose(X, y, model=family.model)
    parts = np.array([found.bias.value, found.variance.value, found.noise.value])
    return np.abs(parts - truth) / truth.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skore", action="store_true", help="run skore's checks instead")
    parser.add_argument("--parts", action="store_true", help="measure `decompose` instead")
    options = parser.parse_args()
    families = [
        family
        for family in FAMILIES
        if family.held_out != options.tuning
        and (not options.words or any(word in family.name for word in options.words))
    ]
    (measure_parts if options.parts else measure_verdicts)(families, options)


def draws(family, options):
    rng = np.random.default_rng([zlib.crc32(family.name.encode()), options.seed])
    return (family.draw(rng, family.rows)[:2] for _ in range(options.draws))


def measure_verdicts(families, options):
    right, generous, opposite = [], [], 0
    for family in families:
        for X, y in draws(family, options):
            if options.skore:
                verdict = sentence = skore_verdict(family, X, y)
            else:
                found = jr.diagnose(X, y, model=family.model)
                verdict, sentence = found.verdict, f"{found.verdict}: {found.summary}"
            near = set().union(*(NEAR_ENOUGH.get(each, ()) for each in family.expected))
            right.append(verdict in family.expected)
            generous.append(right[-1] or verdict in near)
            opposite += OPPOSITE.get(verdict) in family.expected
            if not right[-1]:
                print(f"{family.name} ({', '.join(family.expected)}) got {sentence}", flush=True)
    print(
        f"{len(families)} families, {len(right)} draws: {np.mean(right):.1%} right "
        f"({np.mean(generous):.1%} read generously), {opposite} taken for the opposite fault"
    )


def measure_parts(families, options):
    errors = []
    for family in families:
        if family.model is not None and family.rows > 20:
            truth = np.array(true_parts(family))
            own = [parts_error(family, X, y, truth) for X, y in draws(family, options)]
            errors += own
            print(f"{family.name:40}", np.mean(own, axis=0).round(3), flush=True)
    errors = np.array(errors)
    print(
        f"{len(errors)} draws. Mean error of bias, variance and noise, as shares of the loss: "
        f"{errors.mean(axis=0).round(3)}. Within 10%: {(errors <= 0.1).mean(axis=0).round(2)}, "
        f"all three at once {(errors.max(axis=1) <= 0.1).mean():.0%}"
    )


if __name__ == "__main__":
    main()
