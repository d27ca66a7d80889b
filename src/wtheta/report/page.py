"""A run's report: one HTML file that needs no other, and each of its figures as a PDF."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from wtheta.report.bao_text import fit_text
from wtheta.report.content import ReportContent
from wtheta.report.tables import report_tables
from wtheta.report.weights import has_stacked_nz
from wtheta.survey import Catalog

# Matplotlib repeats each label in a comment, where a control character would break the image.
_COMMENTS_AND_INDENTS = re.compile(rb"<!--.*?-->|\n *(?=<)", re.DOTALL)


@dataclass(frozen=True)
class _Image:
    """`file` is the PDF's path from the page."""

    file: str
    inches: float
    svg_base64: str


@contextmanager
def standard_style() -> Iterator[None]:
    """Matplotlib's own defaults. A user's could undo the layout, or send names through LaTeX."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams["svg.hashsalt"] = "wtheta"
        yield


def write_report(
    page: Path, figures: Path, content: ReportContent, saved: Mapping[str, Figure]
) -> None:
    """Write the page, and the PDFs into the folder `figures` beside it.

    `saved` has the BAO fit's figures by the names of their PDFs, which lie beside the page already.
    """
    images: dict[str, list[_Image]] = defaultdict(list)
    figures.mkdir(exist_ok=True)
    for kind, figure in content.figures():
        number = len(images[kind]) + 1
        file = figures / (f"{kind}-{number}.pdf" if number > 1 else f"{kind}.pdf")
        figure.savefig(file, metadata={"CreationDate": None})
        images[kind].append(_image(figure, f"{figures.name}/{file.name}"))
    for name, figure in saved.items():
        figure.set_layout_engine(None)  # Saving it has laid it out.
        images[Path(name).stem].append(_image(figure, name))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    text = environment.get_template("page.html").render(
        **vars(content),
        images=dict(images),
        tables=report_tables(content),
        fit_text=content.bao and fit_text(content.bao),
        cross_pairs=content.cross_pairs,
        has_randoms=isinstance(content.coverage, Catalog),
        has_stacked_nz=has_stacked_nz(content.weights),
    )
    page.write_text(text, encoding="utf-8", errors="replace")


def _image(figure: Figure, file: str) -> _Image:
    figure.savefig(buffer := BytesIO(), format="svg", metadata={"Date": None})
    svg = _COMMENTS_AND_INDENTS.sub(b"", buffer.getvalue())
    return _Image(file, figure.get_figwidth(), base64.b64encode(svg).decode())
