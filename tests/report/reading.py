"""Reads the words and tables of a report."""

import re
from html import unescape


def prose(path):
    text = re.sub(
        r"<(script|style).*?</\1>|<!--.*?-->|<.*?>", " ", path.read_text("utf-8"), flags=re.S
    )
    return " ".join(unescape(text).split())


def table_of(path, heading):
    section = path.read_text("utf-8").split(f"<h2>{heading}</h2>")[1].split("</table>")[0]
    rows = (re.findall(r"<t[hd][ >].*?</t[hd]>", row, re.S) for row in section.split("<tr>")[1:])
    head, *body = (
        [" ".join(unescape(re.sub("<.*?>", "", cell)).split()) for cell in row] for row in rows
    )
    return [dict(zip(head, row, strict=True)) for row in body]
