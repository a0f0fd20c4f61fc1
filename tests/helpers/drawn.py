"""Reads an SVG as a reader would: its size, its legends, its lines and its bars."""

import math
import re
from itertools import pairwise
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"
INKS = ("#1f2430", "#eef0f3", "#8a919c")


class Drawn:
    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        self.texts = [" ".join(text.itertext()).strip() for text in self.root.iter(f"{SVG}text")]

    def groups(self, *classes, within=None):
        found = (self.root if within is None else within).iter(f"{SVG}g")
        return [g for g in found if set(classes) <= set(g.get("class", "").split())]

    def marks(self, kind):
        return [mark for group in self.groups(f"mark-{kind}", "role-mark") for mark in group]

    def legends(self):
        """For each legend: each entry's text, with the colour and the dashes of its symbol."""
        legends = []
        for legend in self.groups("role-legend"):
            labels = self.groups("role-legend-label", within=legend)
            symbols = self.groups("role-legend-symbol", within=legend)
            looks = [
                (_colour(own[0]), own[0].get("stroke-dasharray"), own[0].get("opacity"))
                for own in symbols
            ]
            legends.append(
                list(zip(["".join(own.itertext()) for own in labels], looks, strict=True))
            )
        return legends

    def faults(self):
        """All that would keep a reader from reading it."""
        sizes = [float(self.root.get(side)) for side in ("width", "height")]
        if not all(math.isfinite(size) and 50 < size < 4000 for size in sizes):
            yield f"its size is {sizes}"
        if odd := [text for text in self.texts if re.search("undefined|NaN|null", text)]:
            yield f"it says {odd}"
        legends = self.legends()
        for entries in legends:
            names, looks = zip(*entries, strict=True)
            if len(set(names)) < len(names) or len(set(looks)) < len(looks):
                yield f"a legend has entries that are alike: {entries}"
            if any(colour is None for colour, *_ in looks):
                yield f"a legend has an entry without a symbol: {entries}"
        listed = {colour for entries in legends for _, (colour, *_) in entries}
        lines = [line for line in self.marks("line") if not line.get("stroke-dasharray")]
        if unknown := {line.get("stroke") for line in lines} - listed - set(INKS):
            yield f"no legend has the colours {unknown}"
        for group in self.groups("mark-rect", "role-mark"):
            bars = [bar for bar in group if bar.get("aria-roledescription") == "bar"]
            tops = sorted(float(re.match(r"M[^,]+,([-\d.]+)", bar.get("d"))[1]) for bar in bars)
            if any(below - above < 15 for above, below in pairwise(tops)):
                yield f"bars overlap, at {tops}"
        if not self.marks("line") + self.marks("rect") + self.marks("symbol"):
            yield "it is blank"


def _colour(symbol):
    colours = (symbol.get("stroke"), symbol.get("fill"))
    return next((colour for colour in colours if colour not in (None, "transparent", "none")), None)
