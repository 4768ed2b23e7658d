"""Pages that work offline: one file each, made from a template that extends `base.html.jinja`."""

import base64
from typing import Any

import jinja2

from vgb_viz.style import SIGNATURE, number

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("vgb_viz.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters["number"] = lambda value: "-" if value is None or value != value else number(value)


def render_page(template: str, *, title: str, **values: Any) -> str:
    """All values are escaped. The page may load nothing: pictures go into it as `data_url`."""
    return _ENVIRONMENT.get_template(template).render(title=title, signature=SIGNATURE, **values)


def data_url(content: bytes, media_type: str = "image/png") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
