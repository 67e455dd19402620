"""Rendering executed notebooks as linked HTML pages."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter

from choicelens.batch.results import MEDIA_TYPE

STYLE = """<style>
body { max-width: 62rem; margin: 2rem auto !important; font-family: system-ui, sans-serif; }
img { max-width: 100%; }
table { border-collapse: collapse; }
th, td { padding: 0.25rem 0.8rem; text-align: right; border-bottom: 1px solid #ddd; }
li { margin: 0.5rem 0; }
summary { cursor: pointer; color: #0173b2; margin: 0.3rem 1rem; font-size: 0.9rem; }
</style>"""
# Cells tagged `hide-input` fold their code, and solutions (`hide-cell`) their output too.
TEMPLATE = f"""{{% extends 'lab/index.html.j2' %}}
{{% block extra_css %}}{STYLE}{{% endblock %}}
{{% block body_header %}}{{{{ super() }}}}<a href="index.html">choicelens</a>{{% endblock %}}
{{% block input_group %}}{{% if 'hide-input' in cell.metadata.tags | default([]) %}}
<details><summary>Show the code</summary>{{{{ super() }}}}</details>
{{% else %}}{{{{ super() }}}}{{% endif %}}{{% endblock %}}
{{% block any_cell %}}{{% if 'hide-cell' in cell.metadata.tags | default([]) %}}
<details><summary>Show a solution</summary>{{{{ super() }}}}</details>
{{% else %}}{{{{ super() }}}}{{% endif %}}{{% endblock %}}"""


def standalone(path: Path) -> str:
    """A notebook's text and outputs as one page, which has no script and fetches nothing."""
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_output_prompt=True,
        exclude_input_prompt=True,
        exclude_anchor_links=True,
    )
    body, _ = exporter.from_filename(str(path))
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>choicelens report</title>'
    return f"{head}{STYLE}{body}</html>"


def build(notebooks: Sequence[Path], folder: Path) -> Path:
    """Write a page for each notebook, and return the index that lists them."""
    folder.mkdir(parents=True, exist_ok=True)
    exporter = HTMLExporter(
        raw_template=TEMPLATE, exclude_input_prompt=True, exclude_output_prompt=True
    )
    entries = []
    for path in notebooks:
        notebook = nbformat.read(path, 4)
        title = notebook.cells[0].source.splitlines()[0].lstrip("# ")
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = re.sub(r"\]\((\d\d_\w+)\.ipynb\)", r"](\1.html)", cell.source)
            elif cell.cell_type == "code":
                cell.outputs = [o for o in cell.outputs if MEDIA_TYPE not in o.get("data", {})]
        page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": title}})
        (folder / f"{path.stem}.html").write_text(page, encoding="utf-8")
        entries.append(f'<li><a href="{html.escape(path.stem)}.html">{html.escape(title)}</a></li>')
    index = folder / "index.html"
    index.write_text(
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>choicelens</title>{STYLE}'
        "<h1>choicelens</h1><p>A course on discrete choice, from logit to models that read images."
        f'</p><ul style="list-style: none">{"".join(entries)}</ul></html>',
        encoding="utf-8",
    )
    return index
