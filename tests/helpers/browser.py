"""Reads back what a page has really drawn."""

import json

# The start of a script, which `_POINTS` and `_MARKS` each complete.
_DRAWN = """([figure, kind]) => {
    const { view } = document.querySelectorAll(".chart")[figure].result;
    const within = (mark, panel) => mark.marktype === "group"
        ? mark.items.flatMap((group) => group.items.flatMap((child) =>
            within(child, mark.name?.match(/^concat_(\\d+)_group/)?.[1] ?? panel)))
        : [[mark, Number(panel)]];
    const drawn = within(view.scenegraph().root, 0)
        .filter(([mark]) => mark.role === "mark" && mark.marktype === kind && mark.items.length)
        // The layer that listens to the pointer is not seen.
        .filter(([mark]) => !mark.name.match(/^panel/));
    const nameOf = (item) => (item.datum.tsm_key ?? item.datum.model)?.trim() ?? null;"""
_POINTS = """
    return JSON.stringify(drawn.map(([{ items }, panel]) => [nameOf(items[0]), panel, items
        .filter((item) => item.defined ?? true).map(({ datum: d }) => [d.tsm_time, d.value])]));
}"""
_MARKS = """
    return JSON.stringify(drawn
        .map(([mark, panel]) => mark.items.map((item) => ({
            value: null, ...item.datum, tsm_row: null, tsm_last: null, tsm_next: null, panel,
            name: nameOf(item),
            defined: item.defined ?? true, text: item.text ?? null,
            px: item.x ?? null, py: item.y ?? null, opacity: item.opacity ?? null,
            shown: item.fillOpacity ?? null, colour: item.stroke ?? item.fill ?? null }))));
}"""
_ENTRIES = """(all) => all.map((entry) => {
    const symbol = entry.querySelector(".role-legend-symbol path");
    const colours = [symbol.getAttribute("stroke"), symbol.getAttribute("fill")];
    return [entry.textContent, colours.find((colour) => colour && colour !== "transparent")];
})"""
_CONTRAST = """(all) => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((c) => (c / 255) ** 2.2)
        .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
    return Math.min(...all.map((element) => {
        const style = getComputedStyle(element), svg = element.closest("svg");
        const paper = light(getComputedStyle(svg ?? document.body).backgroundColor);
        const ink = light(!svg ? style.color : style.fill === "none" ? style.stroke : style.fill);
        return Math.max(ink / paper, paper / ink);
    }));
}"""


class Page:
    def __init__(self, context):
        self.tab, self.problems, self._url = context.new_page(), [], None
        self.tab.on("request", lambda r: r.url == self._url or self.problems.append(r.url))
        self.tab.on("console", lambda message: self.problems.append(message.text))
        self.tab.on("pageerror", lambda error: self.problems.append(str(error)))

    def open(self, path, width):
        self.problems, self._url = [], path.as_uri()
        self.tab.set_viewport_size({"width": width, "height": 1000})
        self.tab.goto(self._url)
        self.tab.wait_for_function("document.body.dataset.drawn", timeout=60_000)
        return self

    @property
    def n_charts(self):
        return self.tab.locator(".chart").count()

    def marks(self, kind, figure=0):
        """Per drawn group of this kind of mark: its items' data, positions and looks."""
        return json.loads(self.tab.evaluate(_DRAWN + _MARKS, [figure, kind]))

    def lines(self, panel=0, figure=0):
        """The points of each named line, with those at which it breaks."""
        lines = (line for line in self.marks("line", figure) if line[0]["panel"] == panel)
        return {line[0]["name"]: line for line in lines}

    def all_points(self, figure=0):
        """The times and values of each line, by its name and panel."""
        return {
            (name, panel): list(map(tuple, points))
            for name, panel, points in json.loads(
                self.tab.evaluate(_DRAWN + _POINTS, [figure, "line"])
            )
        }

    def points(self, name, panel=0, figure=0):
        return self.all_points(figure)[name, panel]

    def dots(self, panel=0, figure=0, **wanted):
        """The dots of one panel, in drawing order."""
        dots = [dot for mark in self.marks("symbol", figure) for dot in mark]
        wanted["panel"] = panel
        return [dot for dot in dots if all(dot[key] == value for key, value in wanted.items())]

    def legend(self):
        """Each model's colour."""
        entries = self.tab.locator('[aria-label*="legend"][aria-label*="color"] .role-scope > g')
        found = entries.evaluate_all(_ENTRIES)
        return {name.strip(): colour for name, colour in found}

    def texts(self, selector="text"):
        return [
            text.strip() for text in self.tab.locator(f".chart svg {selector}").all_text_contents()
        ]

    def words(self):
        """All text in the charts, with wrapped lines joined."""
        lines = "t => [...t.childNodes].map(line => line.textContent).join(' ')"
        return " | ".join(
            self.tab.locator(".chart svg text, .chart > .note").evaluate_all(
                f"all => all.map({lines})"
            )
        )

    def search(self, text):
        self.tab.get_by_label("Find a series").fill("")
        self.tab.get_by_label("Find a series").press_sequentially(text)
        self.settle()
        return self.tab.get_by_role("status").inner_text()

    def table(self):
        """The rows of the table that follows the chart."""
        rows = self.tab.locator(".follows tr").all_inner_texts()
        return [row.strip().split("\t") for row in rows]

    def choose(self, dropdown, label):
        self.tab.locator("select").nth(dropdown).select_option(label=label)
        self.settle()

    def click_legend(self, name):
        self.tab.locator(".role-legend-label text").get_by_text(name, exact=True).first.click(
            force=True
        )
        self.settle()

    def point_at(self, share, panel=0, figure=0):
        """The page's coordinates so far along a panel."""
        cells = self.tab.locator(".chart").nth(figure).locator("g.mark-path[class*=voronoi]")
        cells.nth(panel).scroll_into_view_if_needed()
        box = cells.nth(panel).bounding_box()
        return box["x"] + share * box["width"], box["y"] + box["height"] / 2

    def hover(self, share, panel=0):
        self.tab.mouse.move(*self.point_at(share, panel))
        return self.tooltip()

    def tooltip(self):
        self.settle()
        rows = self.tab.locator("#vg-tooltip-element.visible").locator("h2, tr").all_inner_texts()
        return [" ".join(row.split()) for row in rows]

    def zoom_in(self, share=0.5, turns=500):
        self.tab.mouse.move(*self.point_at(share))
        self.tab.keyboard.down("Control")
        self.tab.mouse.wheel(0, -turns)
        self.tab.keyboard.up("Control")
        self.settle()

    def resize(self, width):
        self.tab.set_viewport_size({"width": width, "height": 1000})
        self.settle()

    def plot_width(self, figure=0):
        frame = self.tab.locator(".chart").nth(figure).locator(".role-axis-domain line")
        return max(box["width"] for line in frame.all() if (box := line.bounding_box()))

    def contrast(self, selector):
        """The lowest contrast ratio of these elements' ink against the page."""
        return self.tab.locator(selector).evaluate_all(_CONTRAST)

    def settle(self):
        self.tab.evaluate("new Promise(r => requestAnimationFrame(() => setTimeout(r, 150)))")
