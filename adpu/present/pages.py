"""HTML from the templates, with every value escaped."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

import jinja2


def page_template(name: str, filters: Mapping[str, Callable[..., Any]]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("adpu.present"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(filters)
    return environment.get_template(name)


def data_url(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
