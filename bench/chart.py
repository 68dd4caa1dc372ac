"""One table as a bar chart in SVG."""

from html import escape

from bench.measure import Table
from bench.report import figure

WIDTH, LEFT, BARS, TOP, ROW = 720, 150, 440, 64, 30


def chart(table: Table, caption: str) -> str:
    scale = BARS / max(max(samples) for samples in table.samples.values())
    height = TOP + ROW * len(table.samples) + 26

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'

    small = 'font-size="12" fill="#57606a"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(12, 24, f"{table.title} with a primary key", 'font-size="16" font-weight="bold"'),
        text(12, 44, f"Median, range, and ratio to {table.peer}. Shorter is faster.", small),
    ]
    for row, (name, samples) in enumerate(table.samples.items()):
        y, median = TOP + ROW * row, table.median(name)
        low, high = (LEFT + end(samples) * scale for end in (min, max))
        colour = "#1f6feb" if name.startswith("idgen") else "#afb8c1"
        parts += [
            text(LEFT - 8, y + 15, name, 'text-anchor="end"'),
            f'<rect x="{LEFT}" y="{y}" width="{median * scale:.1f}" height="20" fill="{colour}"/>',
            f'<path d="M{low:.1f} {y + 10}H{high:.1f}" stroke="#1f2328"/>',
            text(high + 8, y + 15, f"{figure(median)} {table.unit}, {table.ratio(name):.2f}×"),
        ]
    return "\n".join([*parts, text(12, height - 10, caption, small), "</svg>\n"])
