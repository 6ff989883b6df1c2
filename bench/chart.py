"""The bar chart of the cases that have a `chart_label`."""

import json
from html import escape
from pathlib import Path

from harness import DATA_DIRECTORY, CaseResult
from markdown_tables import format_duration, format_number

RESULTS_PATH = DATA_DIRECTORY / "chart.json"
WIDTH, ROW_HEIGHT, LEFT_MARGIN, RIGHT_MARGIN = 760, 46, 250, 150
STYLE = """text { font: 13px system-ui, sans-serif; fill: #24292f }
.bagdiff { fill: #1a7f37 } .peer { fill: #8c959f }
@media (prefers-color-scheme: dark) { text { fill: #c9d1d9 } .bagdiff { fill: #3fb950 } }"""


def load_results() -> dict[str, tuple[float, str, float]]:
    """Maps each label to bagdiff's seconds, and the fastest peer's name and seconds."""
    return json.loads(RESULTS_PATH.read_text()) if RESULTS_PATH.exists() else {}


def save_result(result: CaseResult) -> None:
    """Persists `result`, so that groups from separate runs share one chart."""
    if result.case.chart_label and (peer := result.find_fastest_peer()):
        entry = {result.case.chart_label: (result.bagdiff.seconds, peer.name, peer.seconds)}
        RESULTS_PATH.write_text(json.dumps(load_results() | entry))


def write_chart(svg_path: Path) -> None:
    """Draws two bars for each case, scaled to the longer one."""
    rows = sorted(load_results().items(), key=lambda row: row[1][0] / row[1][2])
    height = len(rows) * ROW_HEIGHT + 4
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img">',
        "<title>Wall time of bagdiff and of the fastest peer</title>",
        f"<style>{STYLE}</style>",
    ]
    for index, (label, (bagdiff_seconds, peer_name, peer_seconds)) in enumerate(rows):
        top = 8 + index * ROW_HEIGHT
        elements += [
            f'<text x="{LEFT_MARGIN - 70}" y="{top + 21}" text-anchor="end">{escape(label)}</text>',
            f'<text x="{LEFT_MARGIN - 10}" y="{top + 21}" text-anchor="end" style="font-weight: bold">'
            f"{format_number(peer_seconds / bagdiff_seconds)}×</text>",
        ]
        bars = (top, "bagdiff", "bagdiff", bagdiff_seconds), (top + 17, "peer", peer_name, peer_seconds)
        for y, css_class, name, seconds in bars:
            width = max(
                1, (WIDTH - LEFT_MARGIN - RIGHT_MARGIN) * seconds / max(bagdiff_seconds, peer_seconds)
            )
            caption = f"{escape(name)} {format_duration(seconds)}"
            elements += [
                f'<rect class="{css_class}" x="{LEFT_MARGIN}" y="{y}" width="{width:.1f}" height="14"/>',
                f'<text x="{LEFT_MARGIN + width + 6:.1f}" y="{y + 12}">{caption}</text>',
            ]
    svg_path.write_text("\n".join([*elements, "</svg>\n"]), encoding="utf-8")
