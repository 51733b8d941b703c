"""What only a real process can show."""

import os
import signal
import subprocess
import sys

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
@pytest.mark.parametrize("n_jobs", ["1", "2"])
def test_ctrl_c_ends_a_fit_and_its_workers_and_leaves_no_file(tmp_path, homes, n_jobs):
    (tmp_path / "endless.py").write_text(ENDLESS_MODEL)
    (tmp_path / "scratch").mkdir()
    words = "select homes.csv -t price --model endless:Endless --json s.json --n-jobs"
    env = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen(
        [*COMMAND, *words.split(), n_jobs], stderr=subprocess.PIPE, cwd=tmp_path, env=env
    ) as process:
        try:
            assert process.stderr.readline() == b"fitting\n"
            process.send_signal(signal.SIGINT)
            # Workers share the pipe, so it closes only when the last of them has gone.
            _, said = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, said.replace(b"fitting\n", b"")) == (130, b"")
    assert not [*tmp_path.glob("*.json"), *tmp_path.glob(".*"), *tmp_path.glob("scratch/*")]
