"""A report or a comparison as one HTML file that needs nothing else."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from memkiln.evaluation.comparison import Comparison
from memkiln.evaluation.report import Report


def render(subject: Report | Comparison) -> str:
    name = "report" if isinstance(subject, Report) else "comparison"
    return _environment().get_template(f"{name}.html").render({name: subject})


def write(subject: Report | Comparison, path: Path) -> None:
    path.write_text(render(subject), encoding="utf-8", errors="replace")


@cache
def _environment() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
