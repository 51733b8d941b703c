"""Files of every format keep opening, mean what the manual says, and are refused when damaged."""

import csv
import json
import math
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import justright as jr

# Written by earlier releases, with what those predicted. Never regenerate them.
SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_formats_1_and_2_open_whole_and_can_be_saved_again(tmp_path, name):
    expected, model = EXPECTED[name], jr.load(SAVED / f"{name}.json")
    rows = (sparse.csr_matrix if name == "sparse" else pd.DataFrame)(expected["rows"])
    jr.save(model, tmp_path / "again.json")
    for one in (model, jr.load(tmp_path / "again.json")):
        assert one.predict(rows).tolist() == pytest.approx(expected["predictions"])
        last = one[-1] if hasattr(one, "steps") else one
        assert last.term_names_ == expected["term_names"]
        np.testing.assert_allclose(last.coef_, expected["coef"], rtol=1e-12)
    if name.endswith("dates"):
        assert list(model.feature_names_in_) == ["at", "size", "town", "id"]
        assert (clone(model)[0].ignore, clone(model)[1].lam) == (["id"], 0.5)


@pytest.mark.parametrize("name", ["amounts", "grades"])
def test_format_3_predicts_as_when_it_was_written(name):
    """Between them, the two files hold our steps, encoders and models."""
    model, table = jr.load(SAVED / f"format_3_{name}.json"), pd.read_csv(SAVED / "format_3.csv")
    found = getattr(model, "predict_proba", model.predict)(table).reshape(len(table), -1)
    np.testing.assert_allclose(found, table.filter(like=name), rtol=1e-5)


def documented_inputs(encoder, cell):
    """One cell as numbers, following docs/saved-models.md."""
    flag = [cell == ""] * encoder["flag"]
    if encoder["kind"] == "number":
        return [float(cell) if cell else encoder["median"], *flag]
    if encoder["kind"] == "category":
        outputs = [cell == level for level in encoder["levels"]]
        other = not any(outputs) and cell != encoder["reference"] and not any(flag)
        outputs[0] |= other and encoder["usual"]
        return outputs + [other] * encoder["pool"] + flag
    seconds = encoder["median"]
    if cell:
        seconds = datetime.fromisoformat(cell).replace(tzinfo=UTC).timestamp()
    periods = {"year": 365.2425 * 86400, "week": 7 * 86400, "day": 86400}
    outputs = [(seconds - encoder["median"]) / periods["year"]]
    for part in encoder["parts"]:
        if part == "weekend":
            outputs.append(datetime.fromtimestamp(seconds, UTC).weekday() >= 5)
        else:
            outputs += [wave(math.tau * seconds / periods[part]) for wave in (math.sin, math.cos)]
    return outputs + flag


def documented_prediction(stored, row):
    """A number, or the probabilities, following docs/saved-models.md."""
    model, encoders = stored["model"], stored["prepare"]["columns"]["encoders"]
    x = [value for one in encoders for value in documented_inputs(one, row[one["column"]])]
    factors = {}
    for j, value in enumerate(x):
        factors[f"z{j}"] = z = (value - model["origin"][j]) / model["scale"][j]
        factors[f"tanh(z{j})"] = math.tanh(z / 2)
    terms = np.array([math.prod(factors[name] for name in term) for term in model["terms"]])
    if model["term_shift"] is not None:
        terms = (terms - model["term_shift"]) / model["term_spread"]
    scores = model["coefficients"] @ terms
    if guard := model["guard"]:
        line = guard["line"] @ terms[: 1 + len(x)]
        scores = np.clip(scores, line + guard["low"], line + guard["high"])
    if model["task"] == "regression":
        return scores[0]
    scores = np.append(0, scores) if len(scores) == 1 else scores
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


@pytest.mark.parametrize("name", ["bounded_regression", "raw_binary", "three_classes"])
def test_format_1_means_what_the_docs_say(name, monkeypatch):
    monkeypatch.setattr("justright.models.polynomial.terms.basis.BOUNDED_PRODUCTS", 10_000)
    stored = json.loads((SAVED / f"{name}.json").read_text())
    with (SAVED / "rows.csv").open() as file:
        expected = [documented_prediction(stored, row) for row in csv.DictReader(file)]
    model = jr.load(SAVED / f"{name}.json")
    predict = getattr(model, "predict_proba", model.predict)
    found = predict(pd.read_csv(SAVED / "rows.csv"))
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "not a justright model"),
        (lambda text: '{"verdict": "just_right"}', "not a justright model"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "Upgrade justright"),
        (lambda text: text.replace('["z0"], ["z1"]', '["z1"], ["z0"]'), '"terms" does not fit'),
        (lambda text: text.replace('"origin": [', '"origin": [NaN, '), "does not fit"),
        (lambda text: text.replace('"pool": true', '"pool": false'), '"prepare" does not fit'),
    ],
)
def test_a_bad_file_is_explained(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(change((SAVED / "three_classes.json").read_text()))
    with pytest.raises(jr.InputError, match=message):
        jr.load(tmp_path / "bad.json")


def test_no_array_can_be_lost_or_shortened_unnoticed(tmp_path):
    stored = json.loads((SAVED / "three_classes.json").read_text())
    fields = stored["model"]
    lost = [{name: fields[name] for name in fields if name != gone} for gone in fields]
    arrays = [name for name in fields if isinstance(fields[name], list) and fields[name]]
    for damaged in lost + [fields | {name: fields[name][1:]} for name in arrays]:
        (tmp_path / "bad.json").write_text(json.dumps(stored | {"model": damaged}))
        with pytest.raises(jr.InputError, match="damaged"):
            jr.load(tmp_path / "bad.json")


def test_each_field_of_an_old_preparation_is_checked(tmp_path):
    stored = json.loads((SAVED / "zoned_dates.json").read_text())
    columns = stored["prepare"]["columns"]
    for holder in (columns, *columns["encoders"]):
        for key, value in list(holder.items()):
            holder[key] = ["Nowhere/Land"] if key == "zones" else {"wrong": 1}
            (tmp_path / "bad.json").write_text(json.dumps(stored))
            with pytest.raises(jr.InputError, match=f'damaged: "{key}"'):
                jr.load(tmp_path / "bad.json")
            holder[key] = value


def test_any_changed_character_is_noticed_but_the_layout_is_free(tmp_path):
    X = pd.DataFrame({"x": np.arange(20.0), "town": ["a", "b"] * 10})
    model = make_pipeline(jr.PrepareColumns(), Ridge()).fit(X, X["x"])
    jr.save(model, path := tmp_path / "model.json")
    text = path.read_text()
    for at in range(0, len(text), 7):
        path.write_text(text[:at] + ("1" if text[at] == "2" else "2") + text[at + 1 :])
        with pytest.raises(jr.InputError):
            jr.load(path)
    path.write_text(json.dumps(json.loads(text), indent=2))
    np.testing.assert_array_equal(jr.load(path).predict(X), model.predict(X))
