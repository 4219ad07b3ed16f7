"""The frame of every report: one HTML file that works offline and prints."""

import base64
import io
from typing import TYPE_CHECKING, Any

import jinja2

import genomc

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(package: str, template: str, /, **values: Any) -> str:
    """Fill a template from `package`'s `templates` folder. It may extend `frame.html`."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("genomc")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(version=genomc.__version__, **values)


def figure_uri(figure: "Figure", *, vector: bool = True) -> str:
    """A figure as the `src` of an image, where no label in it can become markup of the page."""
    from matplotlib import rc_context
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        if "$" in text.get_text() and "\\mathdefault" not in text.get_text():
            text.set_parse_math(False)  # a dollar sign in a user's label is not TeX
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "genomc", "svg.fonttype": "none"}):
        if vector:
            figure.savefig(buffer, format="svg", metadata={"Date": None})
        else:
            figure.savefig(buffer, format="png", dpi=130)
    kind = "svg+xml" if vector else "png"
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
