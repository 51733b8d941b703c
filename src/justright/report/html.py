"""The report as one offline page, or as a fragment for a notebook."""

import base64
import hashlib
import re
import uuid
from functools import cache
from itertools import count
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from justright.api.diagnosis import Diagnosis
from justright.api.result import Result
from justright.remedies.codegen import enclosed
from justright.report.formatting import printable
from justright.report.outline import Chart, outline
from justright.report.summary import INTERVAL, summarize
from justright.report.svg import Drawing, drawing

# Width and height in points. Each is shown near its own size, so text is legible on any screen.
_SIZES = {"narrow": (320, 180), "wide": (680, 230), "panel": (220, 150)}


def page(result: Result) -> str:
    # The page's security policy lets just this script run, by its hash.
    script = _templates().get_template("page.js").render()
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _render("page.html", result, prefix="jr", script_hash=script_hash)


def fragment(result: Result) -> str:
    # A notebook may show several results, or one twice, and their ids must all differ.
    return _render("report.html", result, prefix=f"jr{uuid.uuid4().hex[:8]}")


def _render(template: str, result: Result, prefix: str, **extra: str) -> str:
    serial = count()

    def draw(chart: Chart, size: str) -> Drawing:
        return drawing(chart.draw, *_SIZES[size], prefix=f"{prefix}-{next(serial)}")

    return (
        _templates()
        .get_template(template)
        .render(
            summary=summarize(result),
            sections=outline(result),
            draw=draw,
            notes=result.notes,
            is_diagnosis=isinstance(result, Diagnosis),
            settings=result.settings,
            call=result.settings and _call(result.settings),
            INTERVAL=INTERVAL,
            **extra,
        )
    )


def _call(settings: dict[str, Any]) -> str:
    """The Python that runs the analysis again."""
    options = {**settings["options"], "random_state": settings["random_state"]}
    arguments = ["X", repr(options.pop("y")) if "y" in options else "y"]
    arguments += [f"{name}={name}" for name in settings["objects"]]
    arguments += [f"{name}={value!r}" for name, value in options.items()]
    return "import justright as jr\n\n" + enclosed(f"jr.{settings['function']}(", arguments, ")")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("justright.report"),
        autoescape=True,
        finalize=_inert,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["unbroken"] = _unbroken
    return templates


def _unbroken(text: str) -> str:
    """Keep "λ = 0.1" and "400 rows" from being split over two lines."""
    return re.sub(r" (?==|rows)|(?<==) ", "\N{NO-BREAK SPACE}", text)


def _inert(value: Any) -> Any:
    """Spell out the control characters in plain strings; code keeps its lines."""
    if not isinstance(value, str) or hasattr(value, "__html__"):
        return value
    return "\n".join(printable(line) for line in value.split("\n"))
