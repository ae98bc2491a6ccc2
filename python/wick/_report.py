"""A report: the command's JSON as a dictionary, which also shows as its text and its page."""

import html
import json
from typing import Any


class Report(dict[str, Any]):
    """The data of the command's --json. `str()` gives the command's text, and `html` the page of --html."""

    __module__ = "wick"

    def __init__(self, data: Any = (), text: str = "", page: str = "") -> None:
        super().__init__(data)
        self._text = text
        self.html = page

    def __str__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        # The page has a frame of its own, whose scripts cannot reach the notebook.
        return (
            f'<pre style="max-height: 30em; overflow: auto">{html.escape(self._text)}</pre>'
            "<details><summary>The graph, and where each step came from</summary>"
            '<iframe sandbox="allow-scripts" style="width: 100%; height: 50em; border: 0" '
            f'srcdoc="{html.escape(self.html)}"></iframe></details>'
        )


def read_report(rendered: tuple[str, str, str]) -> Report:
    data, text, page = rendered
    return Report(json.loads(data), text, page)
