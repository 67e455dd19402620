"""Sphinx's settings for the book."""

import inspect
import sys

import choicelens as cl
from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

project = html_title = "choicelens"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
napoleon_google_docstring = False
napoleon_use_ivar = True  # or an attribute that is also a member would be described twice
napoleon_custom_sections = [("Other Parameters", "params_style")]  # or they join the Parameters
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
# Each type stands beside its description, and a property's comes from its annotation.
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
toc_object_entries_show_parents = "hide"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_code_prompt_show, nb_code_prompt_hide = "Show the code", "Hide"
html_theme = "furo"
html_static_path, html_css_files = ["static"], ["book.css"]
html_copy_source = html_show_copyright = False
html_show_search_summary = False  # a page opened from disk may not fetch the others
html_math_renderer = "mathml"

# autodoc imports what it lists, so the names under which users know the modules must import.
sys.modules["cl"] = cl
for name, member in inspect.getmembers(cl, inspect.ismodule):
    if name in cl.__all__:
        sys.modules[f"cl.{name}"] = member


def write_mathml(translator: HTML5Translator, node: nodes.Element) -> None:
    """Browsers draw MathML themselves, so equations need no script and no network."""
    as_block = isinstance(node, nodes.math_block)
    translator.body.append(tex2mathml(node.astext(), as_block=as_block))
    raise nodes.SkipNode


def hide_constructor(
    app: Sphinx, what: str, name: str, member: object, *details: object
) -> tuple[str, None] | None:
    """A class whose docstring has no Parameters is not for users to call, so it shows none."""
    if what == "class" and "Parameters\n" not in (member.__doc__ or ""):
        return "", None
    return None


def keep_summary_whole(
    app: Sphinx, what: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """napoleon takes all before the first colon of a property's summary for its type."""
    if what == "property" and lines:
        lines[0] = f": {lines[0]}"


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("autodoc-process-docstring", keep_summary_whole, priority=0)  # before napoleon
