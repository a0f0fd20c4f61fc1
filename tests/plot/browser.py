"""Reads back what a page has really drawn."""

_MARKS = """([figure, kind]) => {
    const within = (mark) => mark.marktype === "group"
        ? mark.items.flatMap((group) => group.items.flatMap(within)) : [mark];
    return within(document.querySelectorAll(".chart")[figure].result.view.scenegraph().root)
        .filter((mark) => mark.role === "mark" && mark.marktype === kind && mark.items.length)
        .map((mark) => mark.items.map((item) => ({
            ...item.datum, px: item.x, py: item.y, opacity: item.opacity,
            shown: item.fillOpacity, colour: item.fill })));
}"""


class Page:
    def __init__(self, context, path):
        self.tab, self.problems, url = context.new_page(), [], path.as_uri()
        self.tab.on("request", lambda r: r.url == url or self.problems.append(r.url))
        self.tab.on("console", lambda message: self.problems.append(message.text))
        self.tab.on("pageerror", lambda error: self.problems.append(str(error)))
        self.tab.goto(url)
        self.tab.wait_for_selector("body[data-drawn]", timeout=60_000)

    @property
    def n_charts(self):
        return self.tab.locator(".chart").count()

    def marks(self, kind, figure=0):
        """Per drawn group of this kind of mark: its items' data, positions and looks."""
        return self.tab.evaluate(_MARKS, [figure, kind])

    def dots(self, panel=0, figure=0, **wanted):
        """The points of one panel, in drawing order."""
        dots = self.marks("symbol", figure)[panel]
        return [dot for dot in dots if all(dot[key] == value for key, value in wanted.items())]

    def texts(self, selector="text"):
        return self.tab.locator(f".chart svg {selector}").all_text_contents()

    def words(self):
        """All text in the charts, with wrapped lines joined."""
        lines = "t => [...t.childNodes].map(line => line.textContent).join(' ')"
        return " | ".join(
            self.tab.locator(".chart svg text").evaluate_all(f"all => all.map({lines})")
        )

    def choose(self, dropdown, label):
        self.tab.locator("select").nth(dropdown).select_option(label=label)
        self.settle()

    def click_legend(self, name):
        self.tab.locator(".role-legend-label text").get_by_text(name, exact=True).first.click(
            force=True
        )
        self.settle()

    def hover(self, index=0):
        self.tab.locator("g.role-mark.mark-symbol path").nth(index).hover(force=True)
        return self.tab.locator("#vg-tooltip-element").inner_text()

    def zoom_in(self):
        box = self.tab.locator("g.role-mark.mark-line path").first.bounding_box()
        self.tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.tab.mouse.wheel(0, -500)
        self.settle()

    def settle(self):
        self.tab.evaluate("new Promise(r => requestAnimationFrame(() => setTimeout(r, 150)))")
