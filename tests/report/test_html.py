import html
import re
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from sklearn.linear_model import Ridge

import justright as jr
from justright import report


def words(markup):
    """What a reader sees, on one line."""
    markup = re.sub(r"(?s)<style>.*?</style>", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def figures(text):
    return [float(found.replace(",", "")) for found in re.findall(r"-?\d[\d,.]*(?:e-?\d+)?", text)]


def test_the_page_answers_first_and_then_shows_why(regression, tmp_path):
    regression.save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall(r"<h[12]>(.*?)<", page) == [
        regression.verdict.replace("_", " ").capitalize(),
        "Do this next",
        "What would help?",
        "Would more rows help?",
        "Where does the loss come from?",
        "How flexible should the model be?",
        "What does the fit look like?",
        "What was done with the data?",
    ]
    assert page.count("<figure") == page.count("<figcaption>") == 8


def test_the_next_step_comes_with_its_code(underfit):
    header = report.page_html(underfit).partition("</header>")[0]
    code = html.unescape(re.search(r"(?s)<pre>(.*?)</pre>", header)[1])
    assert code == underfit.next_step.code


@pytest.mark.parametrize("name", ["underfit", "marked_up", "noise"])
def test_terminal_json_and_page_show_the_same_numbers(name, request):
    diagnosis = request.getfixturevalue(name)
    stored = diagnosis.to_dict()
    terminal, page = str(diagnosis), report.page_html(diagnosis)
    losses = {"training": "train_loss", "validation": "cv_loss", "test": "test_loss"}
    losses |= {"constant": "constant_loss", "floor": "floor"}
    for label, key in losses.items():
        in_terminal = figures(re.search(rf"(?m)^{label}  +(\S+)", terminal)[1])
        on_page = figures(words(re.search(rf'(?s)"row">{label}</th>(.*?)</tr>', page)[1]))
        expected = np.power(list(stored[key].values()), 0.5 if name == "noise" else 1)
        assert on_page[:3] == pytest.approx(expected, rel=5e-3)
        assert in_terminal == on_page[:1]

    gains = r"(\S+)% +\(?(\S+)% to (\S+)%"
    listed = re.findall(gains, words(re.search(r"(?s)<details>.*?</details>", page)[0]))
    on_screen = re.findall(gains, terminal.partition("remedy (")[2])
    folded = re.findall(r"(?:No clear gain|Clear harm): (.*)", terminal)
    assert on_screen == [each for each in listed if each in on_screen]
    assert len(on_screen) + sum(len(kinds.split(", ")) for kinds in folded) == len(listed)
    for texts, remedy in zip(listed, stored["remedies"], strict=True):
        points = [100 * end for end in remedy["gain"].values()]
        assert figures(" ".join(texts)) == pytest.approx(points, abs=0.5, rel=5e-3)


def code_blocks(result):
    return [html.unescape(x) for x in re.findall(r"(?s)<pre>(.*?)</pre>", report.page_html(result))]


@pytest.mark.parametrize(
    ("analysis", "arguments"),
    [
        (jr.diagnose, {"model": Ridge(), "test_size": np.float64(0.3)}),
        (jr.select, {"degrees": range(1, 4), "lambdas": np.logspace(-1, 1, 3)}),
        (jr.select, {"models": ["linear", "tree"], "random_state": None}),
        (jr.learning_curve, {"model": "tree", "sizes": [20, 50]}),
        (jr.validation_curve, {"model": "tree", "param": "max_depth", "values": [2, None]}),
        (jr.decompose, {"model": "linear", "baseline": 0.04}),
    ],
)
def test_the_code_on_the_page_repeats_the_run(wave, analysis, arguments):
    table = wave[0].assign(price=wave[1])
    given = {"groups": np.arange(len(table)) // 3, **arguments}
    first = analysis(table, "price", **given, n_jobs=1)
    names = {"jr": jr, "X": table, "groups": given["groups"], "model": Ridge()}
    again = eval(code_blocks(first)[-1].partition("\n\n")[2], names)
    assert again.settings["data"] == first.settings["data"]
    assert {**again.to_dict(), "settings": None} == {**first.to_dict(), "settings": None}


@pytest.mark.parametrize("models", [None, ["tree"]])
def test_a_selection_comes_with_the_code_that_builds_it(wave, models):
    selection, names = jr.select(*wave, models=models, n_jobs=1), {}
    exec(code_blocks(selection)[0], names)
    expected = selection.final_model.predict(wave[0])
    np.testing.assert_allclose(names["model"].fit(*wave).predict(wave[0]), expected, atol=1e-4)


def test_a_fixed_degree_and_lambda_are_drawn_against_the_others(wave):
    diagnosis = jr.diagnose(*wave, degrees=1, lambdas=0, n_jobs=1)
    by_degree, by_lambda = diagnosis.parameter_curves
    searched = jr.select(*wave, n_jobs=1).results
    best = [searched["cv_loss"][searched["degree"] == each].min() for each in by_degree.values]
    np.testing.assert_allclose(by_degree.cv_losses, best)
    assert by_lambda.cv_losses[by_lambda.now] == pytest.approx(diagnosis.cv_loss.value)
    page = report.page_html(diagnosis)
    assert "Loss against degree, now 1" in page
    assert "Underfit (this model)" in page


def test_the_sweeps_of_a_named_model_show_its_own_value(wave):
    page = report.page_html(jr.diagnose(*wave, model="tree", n_jobs=1))
    assert "Loss against min_samples_leaf, now 10" in page


@pytest.mark.parametrize(("low", "is_cut"), [(-0.1, False), (-30, True)])
def test_an_interval_that_is_cut_is_marked(underfit, low, is_cut):
    remedy = replace(underfit.next_step, gain=jr.Estimate(0.1, low, 0.3))
    page = report.page_html(replace(underfit, remedies=[remedy]))
    assert ("runs off the chart" in page) == is_cut


@pytest.mark.parametrize(
    ("analysis", "arguments"),
    [
        (jr.diagnose, {"degrees": 1}),
        (jr.select, {"models": ["linear", "tree"]}),
        (jr.learning_curve, {"model": "tree"}),
        (jr.validation_curve, {"model": "tree", "param": "max_depth", "values": [2, 4]}),
    ],
)
def test_amounts_are_shown_in_the_units_of_the_target(wave, analysis, arguments):
    result = analysis(wave[0], 5e4 * wave[1], **arguments, n_jobs=1)
    mse = result.cv_loss.value if hasattr(result, "cv_loss") else result.cv_losses[-1]
    for text in (str(result), words(report.page_html(result))):
        assert f"{mse**0.5:,.0f}" in text
        assert not re.search(r"\d\.\d+e\+?\d", text.partition("To reproduce")[0])


def test_a_verdict_quotes_the_amount_that_its_table_shows(noise):
    assert f"loses {noise.scores['cv']['rmse']:,.0f} (RMSE)" in noise.summary


def test_a_notebook_is_told_not_to_typeset_dollar_signs(selection):
    classes = re.search(r'<div class="(.*?)"', selection._repr_html_())[1].split()
    assert {"tex2jax_ignore", "mathjax_ignore"} <= set(classes)


@pytest.mark.filterwarnings("error")
def test_names_stay_text(marked_up, regression):
    page = report.page_html(marked_up)
    assert not re.search(r"<b>|<script>alert|\x1b", page)
    in_charts = {html.unescape(text) for text in re.findall(r"<text[^>]*>(.*?)</text>", page)}
    assert {"<b>bold</b> #0072b2", r"$\frac{$"} <= in_charts
    legends = {html.unescape(text) for text in re.findall(r"</i><span>(.*?)</span>", page)}
    assert {"_first", "<script>alert(1)</script>"} <= legends
    assert ">가격</text>" in report.page_html(regression)


def test_two_displays_share_no_ids_and_refer_only_to_their_own(selection):
    first, second = selection._repr_html_(), selection._repr_html_()
    ids = re.findall(r' id="(.*?)"', first)
    assert len(set(ids)) == len(ids) > 0
    assert not set(ids) & set(re.findall(r' id="(.*?)"', second))
    assert set(re.findall(r'(?:href="|url\()#([\w-]+)', first)) <= set(ids)


def test_the_page_and_matplotlib_settings_leave_each_other_alone(depths):
    usual = report.page_html(depths)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "axes.grid": True}):
        before = matplotlib.rcParams.copy()
        assert report.page_html(depths) == usual
        assert matplotlib.rcParams.copy() == before
