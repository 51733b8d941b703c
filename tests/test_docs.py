"""The manual's examples run, its links resolve, and its names and thresholds are the code's."""

import doctest
import inspect
import re
import runpy
import shlex
import shutil
import sys
from dataclasses import fields
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import nbformat
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient

import justright as jr
from justright import limits
from justright.analysis import verdict
from justright.analysis.extrapolation import RowsNeeded
from justright.api.diagnosis import Improvement
from justright.api.setup import Options
from justright.cli import main
from justright.models.families import registry
from justright.remedies.networks import NetworkStudy

ROOT = Path(__file__).parents[1]
DOCS, EXAMPLES = ROOT / "docs", ROOT / "examples"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CONSTANT = re.compile(r"(\d[\d.,e-]*)(%| MiB|)<!--([\w.]+)-->")
UNITS = {"": 1, "%": 0.01, " MiB": 2**20}


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=attrgetter("name"))


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return BLOCK.sub("", text_of(page))


def run_command(line, monkeypatch):
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        runpy.run_path(*arguments, run_name="__main__")
        return
    assert program == "justright", f"Mark this block as not run: {line}"
    monkeypatch.setattr(sys, "argv", [program, *arguments])
    with pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code == int(line.partition("# exits with ")[2] or 0), line


@pytest.fixture
def tutorial_folder(tmp_path, monkeypatch):
    """Enter a folder with the tutorial's files, and undo what examples do to the process."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(registry, "FAMILIES", list(registry.FAMILIES))
    monkeypatch.setenv("PYTHONWARNINGS", "")
    runpy.run_path("make_houses.py")
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")
    sys.modules.pop("train", None)


# The benchmarks' commands take minutes.
@each_of([page for page in PAGES if page.name != "benchmarks.md" and BLOCK.search(text_of(page))])
def test_the_examples_run(page, tutorial_folder, monkeypatch, capfd):
    namespace = {"__name__": "__main__"}
    for exempt, language, code in BLOCK.findall(text_of(page)):
        if exempt:
            continue
        if language == "python":
            exec(compile(code, f"<an example in {page.name}>", "exec"), namespace)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                run_command(line, monkeypatch)
        elif language == "text":
            # Quoted output opens with the verdict. Its digits may differ between machines.
            assert code.partition("  ")[0] in capfd.readouterr().out


CALLED_BY_USERS = [
    name
    for name in jr.__all__
    if inspect.isfunction(thing := getattr(jr, name)) or hasattr(thing, "get_params")
]


@pytest.mark.parametrize("name", [*CALLED_BY_USERS, "Family", "Knob", "ReadOptions"])
def test_a_public_docstring_has_every_parameter_and_an_example_that_runs(name, tutorial_folder):
    thing = getattr(jr, name)
    text = inspect.getdoc(thing)
    parameters = set(inspect.signature(thing).parameters) - {"options"}
    assert parameters - set(re.findall(r"\w+", text)) == set()
    example = doctest.DocTestParser().get_doctest(text, {name: thing}, name, None, None)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (failed, attempted > 0) == (0, True)


def test_the_notebook_runs_and_stores_no_output(tmp_path):
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("High variance" in output.get("data", {}).get("text/html", "") for output in shown)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_of([*PAGES, EXAMPLES / "tour.ipynb"])
def test_the_links_resolve(page):
    broken = set()
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.add(link)
    assert broken == set()


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


def values_named(name):
    """The constant of this name, in whichever modules of the package define it."""
    assignment = re.compile(rf"^(\w+, )*{name.partition('.')[0]}(, \w+)* = ", re.MULTILINE)
    package = Path(jr.__file__).parent
    homes = [path for path in package.rglob("*.py") if assignment.search(text_of(path))]
    modules = (".".join(path.relative_to(package.parent).with_suffix("").parts) for path in homes)
    return [attrgetter(name)(import_module(each.removesuffix(".__init__"))) for each in modules]


@each_of([page for page in PAGES if CONSTANT.search(text_of(page))])
def test_a_number_that_names_a_constant_equals_it(page):
    for number, unit, name in CONSTANT.findall(prose_of(page)):
        written = float(number.replace(",", "")) * UNITS[unit]
        assert pytest.approx(written, rel=1e-9, abs=0) in values_named(name), name


@pytest.mark.parametrize(
    ("module", "page"), [(verdict, "verdicts.md"), (limits, "large-tables.md")]
)
def test_every_threshold_and_limit_is_stated(module, page):
    constants = {name for name, value in vars(module).items() if isinstance(value, int | float)}
    assert constants - {name for *_, name in CONSTANT.findall(text_of(DOCS / page))} == set()


def test_the_reference_has_every_name_option_and_field():
    public = [getattr(jr, name) for name in jr.__all__]
    names = {*jr.__all__, *Options.__annotations__}
    for thing in public:
        if inspect.isfunction(thing) or hasattr(thing, "get_params"):
            names |= set(inspect.signature(thing).parameters) - {"options", "family"}
    records = [thing for thing in public if hasattr(thing, "__dataclass_fields__")]
    for record in (*records, NetworkStudy, Improvement, RowsNeeded):
        names |= {field.name for field in fields(record) if not field.name.startswith("_")}
    in_code_font = " ".join(re.findall(r"`([^`]+)`", prose_of(DOCS / "python.md")))
    assert names - set(re.findall(r"\w+", in_code_font)) == set()
