"""Formats figures as Markdown tables, and writes them into docs/benchmarks.md."""

import platform
import re
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import hunt_rs

DOCS_DIRECTORY = Path(__file__).resolve().parents[1] / "docs"


def format_number(value):
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"


def format_ratio(ratio):
    return f"{format_number(ratio)}x"


def format_duration(seconds):
    units = [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
    size, unit = next((pair for pair in units if seconds >= pair[0]), units[-1])
    return f"{format_number(seconds / size)} {unit}"


def format_table(header, rows):
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines
    )


class Section:
    """The figures of one benchmark file. Rows with the same column names form one table."""

    def __init__(self, name, docstring):
        title, _, method = docstring.partition("\n")
        self.name, self.title, self.method = name, title.removesuffix("."), method.strip()
        self.tables = defaultdict(list)

    def add_row(self, cells):
        """`cells` maps column names to formatted values."""
        self.tables[tuple(cells)].append(list(cells.values()))

    def add_value(self, quantity, formatted_value):
        self.add_row({"Quantity": quantity, "Value": formatted_value})

    def add_comparison(self, workload, seconds, baseline_seconds, baseline="scikit-learn"):
        cells = {"Workload": workload, "hunt_rs": format_duration(seconds)}
        cells[baseline] = format_duration(baseline_seconds)
        self.add_row({**cells, "Speedup": format_ratio(baseline_seconds / seconds)})

    def format_tables(self):
        return "\n\n".join(format_table(header, rows) for header, rows in self.tables.items())

    def format_markdown(self):
        return "\n\n".join(filter(None, [f"## {self.title}", self.method, self.format_tables()]))


def replace_block(page, name, text):
    """Replaces the text between the markers of `name`. A new block goes to the end of `page`."""
    block = f"<!-- {name} -->\n\n{text}\n\n<!-- /{name} -->"
    page, count = re.subn(f"(?s)<!-- {name} -->.*<!-- /{name} -->", lambda _: block, page)
    return page if count else f"{page}\n{block}\n"


def write_page(sections, cpu):
    """Rewrites `sections` and the description of the machine. Other sections are unchanged."""
    path = DOCS_DIRECTORY / "benchmarks.md"
    machine = (
        f"Measured on {cpu} ({platform.system()}), with Python {platform.python_version()}, "
        f"hunt_rs {hunt_rs.__version__} and scikit-learn {version('scikit-learn')}."
    )
    page = replace_block(path.read_text(encoding="utf-8"), "machine", machine)
    for section in sections:
        page = replace_block(page, section.name, section.format_markdown())
    path.write_text(page, encoding="utf-8")
