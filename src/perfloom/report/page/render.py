"""Fills a template of `assets/` and writes it as one HTML file that needs no network."""

import os
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from perfloom.model import units
from perfloom.names import labelled_name
from perfloom.store import atomic_writer
from perfloom.text import valid_text


def render_page(
    template: str,
    path: str | os.PathLike[str],
    *,
    scripts: Sequence[str] = (),
    filters: Mapping[str, Callable[..., Any]] | None = None,
    **values: Any,
) -> None:
    """The template extends "base.html" and fills its blocks `title` and `body`.

    It sees `values`, the given filters, and `amount(unit)`, `share`, `short(label)` and `data`.
    `scripts` name files of `assets/`, which run after "common.js".
    """
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=lambda value: valid_text(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(amount=units.format_value, share=units.format_share, short=labelled_name)
    environment.filters.update(filters or {}, data=_script_data)
    page = environment.get_template(template).render(
        style=Markup(_asset("page.css")),
        script=Markup("\n".join(map(_asset, ["common.js", *scripts]))),
        **values,
    )
    with atomic_writer(path) as stream:
        stream.write(page.encode(errors="replace"))


def _script_data(value: Any) -> Markup:
    """Compact JSON for a script element, which nothing in it can end. NaN becomes null."""
    text = msgspec.json.encode(value, enc_hook=_plain).decode()
    return Markup(text.replace("<", "\\u003c"))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value.to_list()


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")
