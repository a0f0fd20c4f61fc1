"""The colours of models, and those of marks and words that stand for no model."""

# The first five are Okabe and Ito's. All show on black and on white. A chart draws up to twelve
# models, and the rest are for charts that are joined.
PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#8a5cd0",
    "#56b4e9", "#9c6b3f", "#8fa31e", "#e0315b", "#12c5c0", "#8a919c",
    "#c030c8", "#2f8a1f", "#f28e7c", "#4a5be8", "#b89f6a", "#a83232", "#3f7f86", "#a79be8",
)  # fmt: skip
MOST_LINES = 12
GREY = "#8a919c"
SLATE = "#66788f"
RED = "#d92b52"


def on_paper(light: str, dark: str) -> dict[str, str]:
    """One colour for a light background, and another for a dark one."""
    return {"expr": f"luminance(background) < 0.2 ? '{dark}' : '{light}'"}


INK = on_paper("#1f2430", "#eef0f3")
MUTED = on_paper("#5b6472", "#aab2bf")
