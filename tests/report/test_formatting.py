import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from justright.report.charts.labels import measure, wrapped
from justright.report.formatting import number, percent, printable, setting


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.0, "0"),
        (0.025, "0.0250"),
        (9.996, "10.0"),
        (12345.6, "12,346"),
        (1.234e10, "1.23e10"),
        (-1e-9, "-1.00e-9"),
        (np.nan, "–"),
    ],
)
def test_numbers_as_written(value, text):
    assert number(value) == text


@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_a_number_reads_back_to_three_digits(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=5e-3, abs=0)


def test_settings_have_no_trailing_zeros():
    values = [0.0, 10.24, 1e-6, 2500.0, 1e8, np.int64(3), None, True, (8, 8)]
    texts = ["0", "10.24", "1e-6", "2,500", "1e8", "3", "None", "True", "(8, 8)"]
    assert [setting(value) for value in values] == texts


def test_gains_keep_their_sign_at_any_size():
    gains = [0.284, 0.012, -1e-5, -50.0, -1e9]
    texts = ["+28%", "+1.2%", "0%", "-5,000%", "-1.00e11%"]
    assert [percent(gain, signed=True) for gain in gains] == texts


@given(st.text(st.characters(max_codepoint=0x2100) | st.characters()))
def test_printable_text_has_no_controls_and_fits_the_encoding(text):
    assert not {unicodedata.category(character) for character in printable(text)} & {"Cc", "Cs"}
    assert printable(text, "ascii").isascii()


@given(st.text("iW 面(", max_size=200), st.integers(60, 400))
def test_wrapped_lines_fit_their_room(text, room):
    lines = wrapped(text, room)
    assert len(lines) <= 3
    assert all(measure(line) <= room + 1e-9 for line in lines)
