"""Reads the words and tables of a report."""

import re
from html import unescape


def prose(path):
    text = re.sub(
        r"<(script|style).*?</\1>|<!--.*?-->|<.*?>", " ", path.read_text("utf-8"), flags=re.S
    )
    return " ".join(unescape(text).split())


def first_screen(path):
    return prose(path).split(" Leaderboard ")[0]


def table_of(path, heading):
    """The first table after a heading."""
    return _cells(re.split(f"<h[23]>{re.escape(heading)}</h[23]>", path.read_text("utf-8"))[1])


def table_with(path, column):
    text = path.read_text("utf-8")
    start = text.rindex("<tr>", 0, text.index(f'<th scope="col">{column}</th>'))
    return _cells(text[start:])


def _cells(html):
    rows = html.split("</table>")[0].split("<tr>")[1:]
    head, *body = (
        [" ".join(unescape(re.sub("<.*?>", "", cell)).split()) for cell in cells]
        for cells in (re.findall(r"<t[hd][ >].*?</t[hd]>", row, re.S) for row in rows)
    )
    return [dict(zip(head, row, strict=True)) for row in body]
