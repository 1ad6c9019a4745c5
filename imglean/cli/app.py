"""The command groups, which the modules of commands fill."""

from typing import Any

from typer import Typer

_STYLE: dict[str, Any] = {
    "add_completion": False,
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}

app = Typer(help="From object names to ranked, credited web images and prototype shapes.", **_STYLE)
shapes = Typer(help="Classify shapes, and find a run's prototypes in pictures.", **_STYLE)
app.add_typer(shapes, name="shapes")
