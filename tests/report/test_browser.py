"""The report as a reader gets it, in headless Chromium."""

import shutil
from pathlib import Path

import pytest

from justright import report

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def tab(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


def test_the_page_is_small_offline_quiet_and_legible(result, tab, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(report.page_html(result), encoding="utf-8")
    assert path.stat().st_size < 1_000_000

    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message))
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.goto(path.as_uri())
    assert tab.locator("svg text").count() > 3
    for width in (375, 700, 1200):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(LAYOUT_FAULTS) == []
    assert requests == [path.as_uri()]
    assert complaints == []


def test_the_layout_check_sees_each_kind_of_fault(tab):
    texts = '<text y="20">one</text><text y="22">two</text><text x="99" y="50" font-size="6">far'
    tab.set_content(f'<svg width="100" viewBox="0 0 100 100">{texts}</text></svg><hr width="9000">')
    assert tab.evaluate(LAYOUT_FAULTS) == [
        "the page scrolls sideways",
        "overlap: two and one",
        "too small: far",
        "outside its chart: far",
    ]


def test_chart_text_follows_the_theme_and_prints_dark_on_white(decomposition, tab):
    tab.set_content(report.page_html(decomposition))

    def ink(**media):
        tab.emulate_media(**media)
        text = tab.locator("svg text", has_text="Bias").first
        return text.evaluate("text => getComputedStyle(text).color")

    light = ink(color_scheme="light")
    assert ink(color_scheme="dark") != light
    assert ink(color_scheme="dark", media="print") == light


def test_a_display_does_not_restyle_the_notebook(regression, tab):
    notebook = "<h1 class=own>a</h1><p class=own>b<pre class=own>c</pre><svg class=own></svg>"
    styles = """() => [...document.querySelectorAll(".own")].map((element) => {
        const style = getComputedStyle(element);
        return [...style].map((name) => style.getPropertyValue(name));
    })"""
    tab.set_content(notebook)
    before = tab.evaluate(styles)
    tab.set_content(
        f"{notebook}<div style='height: 0; overflow: hidden'>{regression._repr_html_()}"
    )
    assert tab.evaluate(styles) == before


def test_a_button_copies_the_code_and_is_absent_without_script(underfit, browser, tab, tmp_path):
    underfit.save_html(path := tmp_path / "report.html")
    tab.goto(path.as_uri())
    tab.get_by_role("button", name="Copy").first.click()
    tab.evaluate("document.body.append(document.createElement('textarea'))")
    tab.locator("textarea").press("ControlOrMeta+v")
    assert tab.locator("textarea").input_value() == underfit.next_step.code

    with browser.new_context(offline=True, java_script_enabled=False) as context:
        plain = context.new_page()
        plain.goto(path.as_uri())
        assert plain.locator("button").count() == 0
        assert plain.locator("pre").first.inner_text() == underfit.next_step.code


def test_code_keeps_its_lines_on_a_phone(underfit, tab):
    tab.set_content(report.page_html(underfit))
    tab.set_viewport_size({"width": 320, "height": 800})
    lines = tab.locator("pre").first.evaluate("""pre => {
        const range = new Range();
        range.selectNodeContents(pre);
        return new Set([...range.getClientRects()].map((box) => box.top)).size;
    }""")
    assert lines == len(underfit.next_step.code.splitlines())


def test_print_shows_what_is_folded(underfit, tab):
    tab.set_content(underfit._repr_html_())
    code = tab.locator("details pre").first
    assert not code.evaluate("pre => pre.checkVisibility()")
    tab.emulate_media(media="print")
    assert code.evaluate("pre => pre.checkVisibility()")
