"""Sphinx's settings for `make site`.

The site's source is the whole checkout, so that a link means the same there as in the repository.
"""

from importlib.metadata import version as installed

project = "Recurgent"
release = installed("recurgent")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_external_toc"]

include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "examples/README.md"]
exclude_patterns = [".*", "dist", "tests"]
external_toc_path = "docs/contents.yml"
myst_heading_anchors = 4

# Docstrings mark code with single backticks, as Markdown does.
default_role = "code"
autodoc_member_order = "bysource"

html_theme = "furo"
html_title = f"Recurgent {release}"
html_show_copyright = False
