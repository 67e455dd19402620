"""Sphinx's settings for the book."""

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

project = html_title = "choicelens"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
napoleon_use_ivar = True  # or an attribute that is also a member would be described twice
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
add_module_names = False
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_code_prompt_show, nb_code_prompt_hide = "Show the code", "Hide"
html_theme = "furo"
html_static_path, html_css_files = ["static"], ["book.css"]
html_copy_source = html_show_copyright = False
html_show_search_summary = False  # a page opened from disk may not fetch the others
html_math_renderer = "mathml"


def write_mathml(translator: HTML5Translator, node: nodes.Element) -> None:
    """Browsers draw MathML themselves, so equations need no script and no network."""
    as_block = isinstance(node, nodes.math_block)
    translator.body.append(tex2mathml(node.astext(), as_block=as_block))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
