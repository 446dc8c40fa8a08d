"""Fills in a template. A page is one file, which loads nothing and runs nothing."""

import os
from typing import Any

import jinja2

from .. import __version__
from ..files.atomic import replacing


def write_page(template: str, path: str | os.PathLike[str], **contents: Any) -> None:
    """Write atomically. Every template extends ``base.html``, which needs a ``title``."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(version=__version__, **contents)
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
