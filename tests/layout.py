"""Finds labels that overlap or run off a picture. Helvetica's metrics stand in for a browser."""

import functools
import itertools
import re
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import matplotlib

_SLACK = 0.5  # pixels


@functools.cache
def _widths(bold):
    file = Path(matplotlib.get_data_path(), "fonts/pdfcorefonts", f"Helvetica{'-Bold' * bold}.afm")
    found = re.findall(r"^C (\d+) ; WX (\d+)", file.read_text(encoding="latin-1"), re.MULTILINE)
    return {chr(int(code)): int(width) for code, width in found if int(code) < 127}


def _box(text):
    """Left, top, right and bottom."""
    size, known = float(text.get("font-size", 13)), _widths(text.get("font-weight") == "bold")
    wide = {c: 1000 for c in text.text if unicodedata.east_asian_width(c) in "WF"}
    length = sum((known | wide).get(c, 584) for c in text.text) * size / 1000
    start = -length * {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor", "start")]
    x, y, half = float(text.get("x")), float(text.get("y")), 0.42 * size
    if moved := re.match(r"translate\((\S+) (\S+)\)", text.get("transform", "")):
        x, y = map(float, moved.groups())
    if "rotate(-90)" in text.get("transform", ""):
        return x - half, y - start - length, x + half, y - start
    return x + start, y - half, x + start + length, y + half


def faults(svg):
    root = ElementTree.fromstring(svg)
    width, height = float(root.get("width")), float(root.get("height"))
    labels = [(text.text, _box(text)) for text in root.findall("{*}text") if text.text]
    for text, (left, top, right, bottom) in labels:
        if min(left, top, width - right, height - bottom) < 0:
            yield f"{text!r} is clipped"
    for (first, a), (second, b) in itertools.combinations(labels, 2):
        across, down = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
        if min(across, down) > _SLACK:
            yield f"{first!r} overlaps {second!r}"


def chart_faults(figure):
    """For a matplotlib figure that has been drawn."""
    drawn, frame = figure.get_tightbbox(), figure.bbox_inches
    if min(*(drawn.min - frame.min), *(frame.max - drawn.max)) < 0:
        yield f"part of {figure.get_label()!r} is clipped"
    for ax in figure.axes:
        labels = [label for label in ax.get_xticklabels() if label.get_text()]
        for first, second in itertools.pairwise(labels):
            if first.get_window_extent().overlaps(second.get_window_extent()):
                yield f"{first.get_text()!r} overlaps {second.get_text()!r}"
