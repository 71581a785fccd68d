"""The table and the chart that open the page, made from the page's own tables."""

from typing import NamedTuple

from benchmarks.page import markdown

CHART = "images/benchmarks.png"
FASTER = "#0072b2"  # blue and vermilion, which colour-blind readers can tell apart
SLOWER = "#d55e00"
MARGIN = 2.5  # the factor left beyond the longest bars, for their labels

# Each job's label, its table, and how its row begins. The first such row counts.
JOBS = [
    ("LinearRegression, 1,000,000 × 32", "direct.arrays", "1,000,000 × 32"),
    ("LinearRegression, 6,132 × 7", "direct.arrays", "6,132 × 7"),
    ("Ridge, 20,000 × 2,000", "wide.ridge", "20,000 × 2,000"),
    ("LassoCV, 200,000 × 50", "penalties.lasso", "200,000 × 50"),
    ("lw.fit with errors, 1,000,000 × 32", "front_door.inference", "classical"),
    ("The command, 400 MB of CSV", "size.files", "fit, 400 MB of CSV"),
    ("The command, 173 rows", "commands.commands", "HC3 errors, 173"),
    ("Absorbed effects, 2,000,000 rows", "panels.absorbed", "2,000,000 × 3"),
    ("Absorbed effects, 5,000 rows", "panels.absorbed", "5,000 × 3"),
    ("Huber, 500,000 × 10", "robust.tables", "Huber, 500,000"),
    ("A fit for each of 100,000 groups", "many.groups", "100,000 groups of 23 "),
    ("Rolling windows, 1,000,000 × 5", "windows.rolling", "Windows of 252, 1,000,000"),
    ("Descent, 500,000 × 32, per row", "descent.rows", "500,000 × 32, batch 1,"),
    ("A first LassoCV after installing", "commands.first_calls", "`LassoCV.fit`"),
]


class Result(NamedTuple):
    job: str
    ours: str
    peer: str  # the fastest one's name and time
    speed_up: str

    @property
    def ratio(self):
        return float(self.speed_up.removesuffix("×"))


def results(page):
    """The headline jobs that have been measured, from the greatest win to the worst loss."""
    found = []
    for label, mark, beginning in JOBS:
        cells = next((one for one in page.rows(mark) if one[0].startswith(beginning)), None)
        if cells and cells[2]:  # it has no peer if R was absent
            fastest = cells[2].split(", ")[0]
            found.append(Result(job=label, ours=cells[1], peer=fastest, speed_up=cells[3]))
    return sorted(found, key=lambda result: -result.ratio)


def refresh(page):
    if found := results(page):
        draw(found, page.path.parent / CHART)
        table = markdown(["Job", "Leastwise", "Fastest peer", "Speed-up"], found)
        page.publish("headline", f"![The table below, as bars on a log scale]({CHART})\n\n{table}")


def draw(found, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.5, 0.9 + 0.34 * len(found)), layout="constrained")
    axes = figure.subplots()
    ratios = [result.ratio for result in found]
    bars = axes.barh(
        [result.job for result in found],
        [ratio - 1 for ratio in ratios],
        left=1,
        height=0.65,
        color=[FASTER if ratio >= 1 else SLOWER for ratio in ratios],
    )
    axes.bar_label(bars, [result.speed_up for result in found], padding=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(min(1, *ratios) / MARGIN, max(1, *ratios) * MARGIN)
    axes.set_ylim(len(found) - 0.4, -0.6)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_xlabel("Speed-up over the fastest peer (log scale). Under 1×, Leastwise is slower.")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=120)
