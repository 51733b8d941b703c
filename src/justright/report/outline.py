"""Which charts each result gets, in what order, and under which questions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real

from matplotlib.axes import Axes

from justright.analysis.plot_data import Agreement, Calibration, Fits, Recall, plot_data
from justright.api.diagnosis import Decomposition, Diagnosis
from justright.api.result import Result
from justright.api.results import LearningCurve, Selection, ValidationCurve
from justright.metrics.estimate import Estimate
from justright.metrics.loss_units import LossUnits
from justright.remedies.networks import NetworkStudy
from justright.report import captions, sweeps
from justright.report.charts import bars, curves, fits, maps, rows
from justright.report.findings import Finding, findings
from justright.report.formatting import capitalized, setting


@dataclass(frozen=True)
class Chart:
    draw: Callable[[Axes], None]
    caption: str
    title: str = ""


@dataclass(frozen=True)
class Section:
    question: str
    charts: list[Chart]
    lead: str = ""  # read before the charts
    shared_caption: str = ""  # makes the charts small panels of one figure
    lists_remedies: bool = False


def outline(result: Result) -> list[Section]:
    if not isinstance(result, Diagnosis):
        charts = _selection(result) if isinstance(result, Selection) else [main_chart(result)]
        return [Section("", charts)]

    units = LossUnits.of(result.metric, result.cv_loss)
    source = f"Noise is the floor, taken from {result.decomposition.floor_source}."
    on_curve = " ".join(result.curve.notes) if result.curve else ""
    sections = [
        Section("What would help?", _remedies(result), lists_remedies=True),
        Section("Would more rows help?", [main_chart(result)] if result.curve else [], on_curve),
        Section("Where does the loss come from?", [main_chart(result.decomposition)], source),
        *map(_finding, findings(result)),
        Section("How flexible should the model be?", _flexibility(result)),
        _fit(result, units),
        *([_network(result.network, units)] if result.network else []),
    ]
    return [section for section in sections if section.charts]


def main_chart(result: Result) -> Chart:
    """The one that `plot` draws."""
    match result:
        case Diagnosis():
            curve = result.curve
            return _learning(curve, result.floor) if curve else main_chart(result.decomposition)
        case LearningCurve():
            return _learning(result, None)
        case Selection():
            return _selection(result)[0]
        case ValidationCurve():
            return _sweep(sweeps.along_parameter(result))
        case Decomposition():
            return Chart(partial(rows.decomposition, whole=result), captions.decomposition(result))
    raise TypeError(f"There is no chart for a {type(result).__name__}.")


def _remedies(result: Diagnosis) -> list[Chart]:
    tried = result.remedies
    return [Chart(partial(rows.remedies, tried=tried), captions.remedies(tried))] if tried else []


def _finding(found: Finding) -> Section:
    draw = partial(bars.bars, shown=found.bars, meaning=found.meaning)
    return Section(found.question, [Chart(draw, found.sentence)])


def _learning(curve: LearningCurve, floor: Estimate | None) -> Chart:
    return Chart(partial(curves.learning, curve=curve, floor=floor), captions.learning(curve))


def _flexibility(result: Diagnosis) -> list[Chart]:
    charts, selection = [], result.selection
    for curve in result.parameter_curves:
        tried = sweeps.along_parameter(curve)
        now = "" if curve.now is None else f", now {setting(curve.values[curve.now])}"
        is_polynomial = curve.param == "degree" and "lam" in result.settings["model"]["parameters"]
        detail = ", each at its best λ" if is_polynomial else ""
        charts.append(_sweep(tried, f"Loss against {tried.name}{now}{detail}"))
    if selection and len(selection.results["cv_loss"]) > 1:
        charts += _selection(selection)
    return charts


def _sweep(tried: sweeps.Sweep, title: str = "") -> Chart:
    # Numbers and None lie along an axis. Words have no order, and tuples need a line each.
    ordered = all(
        isinstance(value, Real | None) and not isinstance(value, bool) for value in tried.values
    )
    draw = partial(curves.sweep if ordered else rows.candidates, tried=tried)
    return Chart(draw, captions.sweep(tried), title or f"Loss against {tried.name}")


def _selection(selection: Selection) -> list[Chart]:
    if selection.lam is None:
        return [_sweep(sweeps.along_models(selection), "The models compared")]
    degrees, lambdas = sweeps.along_degree(selection), sweeps.along_lambda(selection)
    several_degrees, several_lambdas = len(degrees.values) > 1, len(lambdas.values) > 1
    charts = []
    if several_degrees or not several_lambdas:
        detail = ", each at its best λ" if several_lambdas else ""
        charts.append(_sweep(degrees, f"Loss against degree{detail}"))
    if several_lambdas:
        charts.append(_sweep(lambdas, f"Loss against λ, at degree {selection.degree}"))
    if several_degrees and several_lambdas:
        charts.append(_map(sweeps.degree_map(selection), "Degree and λ together"))
    path = selection.coefficient_path
    if path and path.names and len(path.lambdas) > 1:
        draw = partial(curves.coefficients, path=path, lam=selection.lam)
        charts.append(Chart(draw, captions.coefficients(path, selection.lam), "What λ shrinks"))
    return charts


def _map(grid: sweeps.LossMap, title: str) -> Chart:
    return Chart(partial(maps.loss_map, grid=grid), captions.loss_map(grid), title)


def _fit(result: Diagnosis, units: LossUnits) -> Section:
    charts, shared_caption = [], ""
    for shown in plot_data(result.showcase):
        match shown:
            case Fits():
                shared_caption = captions.fits(shown, units)
                for which, example in enumerate(shown.examples):
                    draw = partial(fits.fit, fits=shown, which=which, target=result.target)
                    title = capitalized(example.role) + example.is_own * " (this model)"
                    charts.append(Chart(draw, example.description, title))
            case Agreement():
                draw = partial(fits.agreement, pairs=shown, target=result.target)
                charts.append(Chart(draw, captions.agreement(shown), "Predicted against actual"))
            case Calibration():
                draw = partial(fits.calibration, bins=shown)
                charts.append(Chart(draw, captions.calibration(shown), "Calibration"))
            case Recall():
                draw = partial(rows.recall, found=shown)
                charts.append(Chart(draw, captions.recall(shown), "The hardest classes"))
    return Section("What does the fit look like?", charts, shared_caption=shared_caption)


def _network(study: NetworkStudy, units: LossUnits) -> Section:
    charts = [_map(sweeps.network_map(study, units), "Size and λ together")]
    if len(study.epochs):
        draw = partial(curves.epochs, study=study, units=units)
        charts.append(Chart(draw, captions.epochs(study, units.metric), "Epoch by epoch"))
    return Section("How large a network, trained for how long?", charts, lead=study.summary)
