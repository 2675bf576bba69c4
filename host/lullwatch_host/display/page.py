"""Self-contained HTML pages: one skeleton, one stylesheet, and figures inlined.

A page is a file in its own package's `templates/`. It extends `page.html`, and fills `body`.
"""

from base64 import b64encode
from typing import TYPE_CHECKING

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from lullwatch_host.display.charts import UNKNOWN_COLOUR
from lullwatch_host.display.plotting import rendered

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render_page(package: str, template: str, title: str, **values: object) -> bytes:
    """Every value is escaped, so users' text stays text."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__name__.rpartition(".")[0])]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["inlined"] = inlined
    environment.globals["unknown_colour"] = UNKNOWN_COLOUR
    return environment.get_template(template).render(title=title, **values).encode(errors="replace")


def inlined(picture: "Figure | bytes") -> str:
    """A figure, or a PNG file's bytes, as an address: `<img src="{{ picture | inlined }}">`."""
    png = picture if isinstance(picture, bytes) else rendered(picture, "png")
    return f"data:image/png;base64,{b64encode(png).decode()}"
