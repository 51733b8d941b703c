import html
import re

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
        assert on_page[:3] == pytest.approx(list(stored[key].values()), rel=5e-3)
        assert in_terminal == on_page[:1]

    gains = r"(\S+)% +\(?(\S+)% to (\S+)%"
    listed = re.findall(gains, words(re.search(r"(?s)<details>.*?</details>", page)[0]))
    on_screen = re.findall(gains, terminal.partition("remedy (")[2])
    folded = re.search(r"No clear gain: (.*)", terminal)
    assert on_screen == [each for each in listed if each in on_screen]
    assert len(on_screen) + (len(folded[1].split(", ")) if folded else 0) == len(listed)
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
