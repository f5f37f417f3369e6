"""A picture: panels with alt text, shown still in a cell or live under a control."""

import base64
import html
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote


@dataclass(frozen=True)
class Panel:
    title: str
    alt: str
    width: int
    height: int
    svg_body: str

    def svg(self, attributes: str = "") -> str:
        size = f'width="{self.width}" height="{self.height}"'
        # A white card reads the same on a light theme and a dark one.
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} {attributes}'
            f'viewBox="0 0 {self.width} {self.height}" font-size="13" '
            'font-family="Helvetica,Arial,sans-serif">'
            f'<rect {size} rx="6" fill="#fff"/>{self.svg_body}</svg>'
        )


_FIT = "max-width:100%;height:auto;vertical-align:top;border-radius:6px;margin:0 6px 6px 0"


@dataclass(frozen=True, repr=False)
class Picture:
    """Shows itself when it is the last line of a cell."""

    _rows: tuple[tuple[Panel, ...], ...]
    _varies: bool = False

    def varies(self) -> "Picture":
        """Mark it as drawn from numbers that differ between machines, which nbval then skips."""
        return replace(self, _varies=True)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        # Images, because an untrusted notebook strips inline SVG.
        rows = ["".join(map(self._image, panels)) for panels in self._rows]
        return {"text/html": "".join(f"<div>{r}</div>" for r in rows), "text/plain": repr(self)}

    def _image(self, panel: Panel) -> str:
        # Quoted, not base64: it is smaller, and nbval can mask any PNG bytes inside it.
        uri = "data:image/svg+xml," + quote(panel.svg().replace('"', "'"), safe=" /=:;,'+()")
        mark = 'class="varies" ' if self._varies else ""
        alt = html.escape(panel.alt)
        return f'<img {mark}alt="{alt}" width="{panel.width}" style="{_FIT}" src="{uri}">'

    def _inline(self) -> str:
        """Inline SVG repaints with no image to decode, so a dragged slider does not flicker."""

        def inline(panel: Panel) -> str:
            return panel.svg(f'role="img" aria-label="{html.escape(panel.alt)}" style="{_FIT}" ')

        rows = "".join(f"<div>{''.join(map(inline, panels))}</div>" for panels in self._rows)
        return f'<div class="tex2jax_ignore mathjax_ignore">{rows}</div>'

    def __repr__(self) -> str:
        return "Picture: " + " | ".join(p.title for panels in self._rows for p in panels)


def row(*pictures: Picture) -> Picture:
    """Side by side, wrapping in a narrow window."""
    panels = tuple(panel for each in pictures for panels in each._rows for panel in panels)
    return Picture((panels,), any(each._varies for each in pictures))


def column(*pictures: Picture) -> Picture:
    """One above another."""
    rows = tuple(panels for each in pictures for panels in each._rows)
    return Picture(rows, any(each._varies for each in pictures))


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
