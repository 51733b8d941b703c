import io
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from rich.cells import cell_len

import justright as jr
from justright import progress, report


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def ordinary_terminal(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")


def shown(result, file):
    report.show(result, file)
    return file.getvalue()


def test_text_is_plain_and_within_80_columns(result):
    text = str(result)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "\x1b" not in text
    assert shown(result, io.StringIO()) == text + "\n"


def test_repr_is_one_short_line(result):
    assert re.fullmatch(rf"<{type(result).__name__}: .{{10,110}}>", repr(result))


def test_a_diagnosis_starts_with_its_verdict_and_fits_a_screen(underfit):
    lines = str(underfit).splitlines()
    assert lines[0].startswith("HIGH BIAS")
    assert len(lines) < 24


def test_only_remedies_that_do_not_help_make_room_and_only_if_that_is_enough(underfit):
    def shows(text, remedy):
        return remedy.description[:30] in text.partition("remedy (")[2]

    for count in range(12):
        text = str(replace(underfit, notes=["A note."] * count))
        missing = [remedy for remedy in underfit.remedies if not shows(text, remedy)]
        assert text.count("A note.") == count
        assert ("No clear gain" in text) == any(each.effect == "unclear" for each in missing)
        assert ("Clear harm" in text) == any(each.effect == "harms" for each in missing)
        assert not any(remedy.helps or remedy.kind == "more_rows" for remedy in missing)
        assert len(text.splitlines()) < 24 or not missing


def test_the_advised_change_keeps_its_row_even_if_it_is_not_sure_to_help(underfit):
    hope = replace(underfit.next_step, helps=False)
    others = [replace(hope, description="Another", code="", gain=jr.Estimate(0.0, -1.0, 1.0))] * 12
    text = str(replace(underfit, remedies=[*others, hope]))
    assert "No clear gain" in text
    assert hope.description[:30] in text.partition("remedy (")[2]


def test_harm_is_not_filed_under_no_clear_gain(underfit):
    harmful = replace(underfit.next_step, gain=jr.Estimate(-1.84, -5, -0.3), helps=False)
    text = str(replace(underfit, remedies=[harmful] * 12))
    assert "Clear harm" in text
    assert "No clear gain" not in text


def test_colour_is_for_terminals_that_want_it(underfit, monkeypatch):
    colour = re.compile(r"\x1b\[[\d;]*3\dm")
    assert colour.search(shown(underfit, Terminal()))
    monkeypatch.setenv("NO_COLOR", "1")
    assert not colour.search(shown(underfit, Terminal()))


def test_a_narrow_terminal_is_not_overrun(underfit, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    text = re.sub(r"\x1b\[[\d;]*m", "", shown(underfit, Terminal()))
    assert max(map(cell_len, text.splitlines())) <= 50


def test_an_ascii_stream_gets_symbols_spelled_out(regression, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    report.show(regression)
    print(regression, repr(regression.selection))
    text = stream.buffer.getvalue().decode()
    assert "lambda = " in text
    assert "R^2" in text
    assert r"\uac00\uaca9" in text


def test_names_are_neither_markup_nor_escapes(marked_up):
    assert r"[/red]\x1b[31m" in shown(marked_up, Terminal())


def test_the_improvement_is_shown_only_once_it_is_known(underfit):
    fresh = replace(underfit)
    assert "Best model" not in str(fresh) + fresh._repr_html_()
    assert "improvement" not in vars(fresh)
    assert fresh.improvement.steps
    assert "Best model" in str(fresh)
    assert "Best model" in fresh._repr_html_()


@pytest.mark.parametrize(("stream", "visible"), [(Terminal, True), (io.StringIO, False)])
def test_progress_goes_only_to_a_terminal_on_standard_error(stream, visible, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", stream())
    with report.progress_bar():
        progress.announce("Trying [/red]", 1, 2)
        print("{}")
    assert ("Trying [/red]" in sys.stderr.getvalue()) == visible
    assert capsys.readouterr().out == "{}\n"


def test_the_summary_needs_neither_matplotlib_nor_jinja():
    code = "import sys, justright.report.terminal; print({'matplotlib', 'jinja2'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
