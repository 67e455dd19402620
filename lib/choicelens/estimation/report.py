"""A titled table of results that prints as text, HTML or LaTeX."""

import html
import re
from dataclasses import dataclass

import pandas as pd


def prose_as_html(message: str) -> str:
    """A message as HTML. The names that it quotes in backticks are set as code, and stay text."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(message))


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A title, a table of formatted cells, and notes. Names stay text in every format.

    Attributes
    ----------
    title : str
        It says where the data come from.
    table : pandas.DataFrame
        The cells, as text.
    notes : list of str
        The sentences below the table.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.mnl("price", cl.simulate.confounded(100)).summary().title
    'Multinomial logit (simulated purchases)'
    """

    title: str
    table: pd.DataFrame
    notes: list[str]

    def as_text(self) -> str:
        """Write the report as it prints.

        Returns
        -------
        str
            Lines of plain text.

        Examples
        --------
        >>> import choicelens as cl
        >>> report = cl.mnl("cost + wait", cl.datasets.travel_mode()).summary()
        >>> report.as_text().splitlines()[0]
        'Multinomial logit (Sydney-Melbourne trips)'
        """
        body = [self.table.to_string()] if len(self.table) else []
        return "\n".join([self.title, *body, *self.notes])

    def as_html(self) -> str:
        """Write the report as a notebook shows it.

        Returns
        -------
        str
            An HTML fragment.

        Examples
        --------
        >>> import choicelens as cl
        >>> report = cl.mnl("cost + wait", cl.datasets.travel_mode()).summary()
        >>> "<th>wait</th>" in report.as_html()
        True
        """
        notes = "<br>".join(map(prose_as_html, self.notes))
        title, table = html.escape(self.title), self.table.to_html(border=0)
        return f"<p><strong>{title}</strong></p>{table}<p><small>{notes}</small></p>"

    def as_latex(self) -> str:
        r"""Write the report for a paper.

        Returns
        -------
        str
            A LaTeX `table` environment, which needs the booktabs package.

        Examples
        --------
        >>> import choicelens as cl
        >>> report = cl.mnl("cost + wait", cl.datasets.travel_mode()).summary()
        >>> print(report.as_latex().splitlines()[0])
        \begin{table}
        """
        sentences = " ".join([f"{self.title}.", *self.notes])
        # pandas escapes LaTeX only in a table's cells, so the caption passes through one.
        caption = pd.DataFrame([sentences]).style.format(escape="latex")
        style = self.table.style.format(escape="latex")
        style = style.format_index(escape="latex", axis=0).format_index(escape="latex", axis=1)
        text = caption.hide(axis=0).hide(axis=1).to_string().strip()
        columns = "l" + "r" * self.table.shape[1]
        return style.to_latex(hrules=True, column_format=columns, caption=text)

    __repr__ = as_text
    _repr_html_ = as_html
