"""Timing inside real JupyterLab, from an action in the page to the frame that shows its result."""

import contextlib
import statistics
from collections.abc import Iterator

import nbformat
from playwright.sync_api import Locator, Page

from tools import lab, notebooks

_TIMER = """async (root, [action, shown]) => {
  const [act, look] = [action, shown].map((code) => new Function("root", "return " + code));
  const before = look(root), started = performance.now();
  act(root);
  do await new Promise(requestAnimationFrame);
  while ((!look(root) || look(root) === before) && performance.now() - started < 4000);
  if (look(root) === before) throw new Error("nothing was painted");
  await new Promise((done) => setTimeout(done));  // runs once that frame has been painted
  return performance.now() - started;
}"""

# What most notebooks do: redraw a figure of `heads` heat maps under interact.
INTERACT = """
import ipywidgets, matplotlib.pyplot as plt, numpy as np
maps = np.random.default_rng(0).random((12, {n}, {n}))
@ipywidgets.interact(query=(0, {n} - 1))
def redraw(query):
    figure, axes = plt.subplots({rows}, {columns}, squeeze=False, figsize={size})
    for ax, weights in zip(axes.flat, maps):
        ax.imshow(weights)
        ax.axhline(query, color="red")
    figure.suptitle(query)
    plt.show()
"""


def press(key: str) -> str:
    """The action of pressing a key on the first slider."""
    event = f"new KeyboardEvent('keydown', {{key: '{key}', bubbles: true}})"
    return f"root.querySelector('.noUi-handle').dispatchEvent({event})"


@contextlib.contextmanager
def session() -> Iterator[tuple[lab.Lab, Page]]:
    with lab.session() as (server, browser):
        yield server, lab.new_page(browser)[0]


def open_cells(server: lab.Lab, page: Page, name: str, *sources: str) -> None:
    notebook = notebooks.read_source(notebooks.sources()[0])
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(notebook, server.folder / f"{name}.ipynb")
    server.open(page, f"{name}.ipynb")
    lab.run_all(page)


def milliseconds(root: Locator, actions: list[str], shown: str) -> float:
    """The median time from each action until the value of `shown` changes and is painted."""
    times = []
    for index, action in enumerate(actions):
        root.page.wait_for_timeout(150 + 7 * index % 17)  # start at varied points of a frame
        times.append(root.evaluate(_TIMER, [action, shown]))
    return statistics.median(times)


def interact_milliseconds(server: lab.Lab, page: Page, n: int, heads: int) -> float:
    rows, columns, size = (1, 1, "None") if heads == 1 else (3, 4, "(10, 7.5)")
    code = INTERACT.format(n=n, rows=rows, columns=columns, size=size)
    open_cells(server, page, f"interact{heads}at{n}", code)
    box = page.locator(".widget-interact")
    box.locator("img").wait_for()
    shown = "root.querySelector('img')?.complete && root.querySelector('img').src"
    return milliseconds(box, [press("ArrowLeft"), press("ArrowRight")] * 5, shown)
