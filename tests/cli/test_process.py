"""What only a real process can show."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import justright as jr

COMMAND = [sys.executable, "-m", "justright"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.mark.parametrize("words", ["--help", "diagnose --help", "predict -h", "--version"])
def test_help_imports_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("Examples:" if words != "--version" else jr.__version__) in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "rich", "pydantic", "pyarrow"}


@pytest.mark.parametrize(
    "flags",
    ["--degree two", "--model forrest", "--task sorting", "--cv 1", "--encoding runes", "--json ."],
)
def test_a_bad_flag_is_refused_before_anything_heavy_is_imported(tmp_path, homes, flags):
    words = f"diagnose homes.csv -t price {flags}".split()
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in imported, "numpy" in imported) == (2, True, False)


def test_predict_imports_no_scikit_learn(run, homes):
    assert run("select homes.csv -t town --save m.json").status == 0
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "predict", "m.json", "homes.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert len(done.stdout.splitlines()) == 1 + len(homes)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert "sklearn" not in imported


def test_the_shell_completes_verdicts():
    words = {"COMP_WORDS": "justright diagnose --fail-on no", "COMP_CWORD": "3"}
    env = os.environ | words | {"_JUSTRIGHT_COMPLETE": "complete_bash"}
    assert subprocess.check_output(COMMAND, env=env, text=True).split() == ["no_signal"]


@posix_only
def test_a_closed_pipe_is_quiet_and_the_files_are_still_written(tmp_path, homes):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "select", "-", "--target", "price", "--json", "s.json"],
        input=homes.to_csv(index=False).encode(),
        stdout=writer,
        stderr=subprocess.PIPE,
        cwd=tmp_path,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"Wrote the result to s.json.\n")


@posix_only
@pytest.mark.parametrize("is_pipe", [True, False], ids=["pipe", "descriptor"])
@pytest.mark.parametrize(
    "words", ["--help", "diagnose homes.csv -t price --degree 1 --predict homes.csv --save m.json"]
)
def test_both_outputs_may_be_closed(tmp_path, homes, words, is_pipe):
    reader, writer = os.pipe()
    os.close(reader)
    closing = [] if is_pipe else ["sh", "-c", '"$@" >&- 2>&-', "sh"]
    command = [*closing, *COMMAND, *words.split()]
    done = subprocess.run(command, stdout=writer, stderr=writer, cwd=tmp_path)
    os.close(writer)
    assert (done.returncode, (tmp_path / "m.json").exists()) == (0, "--save" in words)


@posix_only
def test_a_path_that_names_a_descriptor_is_appended_to(run, homes):
    Path("run.log").write_text("before\n")
    with Path("run.log").open("a") as log:
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")
        assert run("select homes.csv -t price --degree 1 --save m.json --json link").status == 0
        command = [*COMMAND, "predict", "m.json", "homes.csv", "--output", "/dev/stdout"]
        subprocess.run(command, stdout=log, stderr=log, check=True)
        log.write("after\n")
    first, rest = Path("run.log").read_text().split("\n", 1)
    result, rows = rest.split("prediction\n")
    assert (first, json.loads(result)["degree"]) == ("before", 1)
    assert rows.splitlines()[120:] == ["Wrote 120 predictions to /dev/stdout.", "after"]


@posix_only
def test_standard_error_keeps_both_the_json_and_the_messages(run, homes):
    said = run("select homes.csv -t price --degree 1 --json /dev/stderr").err
    assert json.loads(said.removesuffix("Wrote the result to /dev/stderr.\n"))["degree"] == 1


needs_dev_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")


@needs_dev_full
@pytest.mark.parametrize("words", ["--help", "--version", "predict m.json homes.csv"])
def test_full_standard_streams_are_bad_input(run, homes, words):
    jr.save(jr.PolynomialRegressor().fit(homes[["area"]], homes["price"]), "m.json")
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([*COMMAND, *words.split()], stdout=full, stderr=full).returncode == 2


FULL_DISK_MODEL = """
from pathlib import Path
from sklearn.dummy import DummyRegressor

class Caching(DummyRegressor):
    def fit(self, X, y):
        Path("/dev/full").write_text("cache")
"""


@needs_dev_full
@pytest.mark.parametrize(
    "flags",
    [
        "--json /dev/full",
        "--save /dev/full",
        "--model caching:Caching",
        "--stream",
        "--html r.html",
    ],
)
def test_a_full_disk_is_bad_input_wherever_it_strikes(run, homes, monkeypatch, flags):
    def write(*_, **__):
        Path("/dev/full").write_text("temporary")

    Path("caching.py").write_text(FULL_DISK_MODEL)
    monkeypatch.setattr("pyarrow.feather.write_feather", write)
    monkeypatch.setattr("justright.report.page_html", write)
    outcome = run(f"select homes.csv -t price {flags}")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "No space left on device" in outcome.err


ENDLESS_MODEL = """
import hashlib, os
import joblib
from sklearn.dummy import DummyRegressor

class Endless(DummyRegressor):
    def fit(self, X, y):
        joblib.Parallel(2)(joblib.delayed(os.getpid)() for _ in range(4))
        os.write(2, b"fitting\\n")
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)  # In C, and deaf to signals.
"""


@posix_only
@pytest.mark.parametrize(("n_jobs", "name"), [("1", "SIGINT"), ("2", "SIGINT"), ("2", "SIGHUP")])
def test_a_signal_ends_a_fit_and_its_workers_and_leaves_no_file(tmp_path, homes, n_jobs, name):
    (tmp_path / "endless.py").write_text(ENDLESS_MODEL)
    (tmp_path / "scratch").mkdir()
    words = "select homes.csv -t price --model endless:Endless --json s.json --n-jobs"
    env = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen(
        [*COMMAND, *words.split(), n_jobs], stderr=subprocess.PIPE, cwd=tmp_path, env=env
    ) as process:
        try:
            assert process.stderr.readline() == b"fitting\n"
            process.send_signal(signal.Signals[name])
            # Workers share the pipe, so it closes only when the last of them has gone.
            _, said = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, said.replace(b"fitting\n", b"")) == (
        128 + signal.Signals[name],
        b"",
    )
    assert not [*tmp_path.glob("*.json"), *tmp_path.glob(".*"), *tmp_path.glob("scratch/*")]
