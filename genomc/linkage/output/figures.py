"""The report's figures. Margins are fixed, because automatic layout costs more than the drawing."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from genomc.linkage.dataset import Marker
from genomc.linkage.result import LinkageGroup

FRAMEWORK, OTHER, FEMALE, MALE, BODY = "#17498c", "#c26a00", "#a3316f", "#1d7f7a", "#dfe5ec"
_WIDTH = 8.2
_MOST_LABELS = 45
_MOST_CELLS = 400


def overview(groups: Sequence[tuple[str, LinkageGroup]]) -> Figure:
    """Every linkage group as a bar, with a tick at each marker."""
    figure, [axes] = _panels(3.2, [(0.7, 0.15, _WIDTH - 0.8, 2.55)])
    places = np.arange(len(groups))
    axes.bar(places, [group.length_cm for _, group in groups], width=0.4, color=BODY)
    x = np.repeat(places, [len(group.map) for _, group in groups])
    axes.hlines(
        [row.cm for _, group in groups for row in group.map], x - 0.2, x + 0.2, color=FRAMEWORK, linewidth=0.6
    )
    axes.set_xticks(places, [name for name, _ in groups], rotation=90 if len(groups) > 16 else 0)
    axes.set(
        ylabel="cM",
        xlim=(-0.6, max(len(groups), 6) - 0.4),
        ylim=(1.03 * max(1, *(g.length_cm for _, g in groups)), -1),
    )
    axes.xaxis.tick_top()
    axes.tick_params(axis="x", length=0)
    axes.spines["bottom"].set_visible(False)
    return figure


def chromosome(group: LinkageGroup) -> Figure:
    """The chromosome, and under it each marker with the doubt about its order and its distance."""
    rows = group.map
    cm, low, high = np.array([(row.cm, row.cm_low, row.cm_high) for row in rows]).T
    colours = [FRAMEWORK if row.framework else OTHER for row in rows]
    bars = {"map": (cm, colours)}
    if group.length_cm_female is not None:
        bars = {
            "female": (np.array([row.cm_female for row in rows]), [FEMALE]),
            "male": (np.array([row.cm_male for row in rows]), [MALE]),
            "average": (cm, colours),
        }
    labelled = _labelled_rows(group)
    lower, upper = 0.15 + 0.15 * min(len(rows), _MOST_LABELS), 0.3 * len(bars)
    left = 0.25 + 0.075 * max(8, *(len(_short(rows[row].marker)) for row in labelled))
    boxes = [(left, 0.5 + lower, _WIDTH - left - 0.15, upper), (left, 0.45, _WIDTH - left - 0.15, lower)]
    figure, (top, axes) = _panels(0.55 + lower + upper, boxes)

    for level, (positions, ticks) in enumerate(bars.values()):
        top.barh(level, positions[-1], height=0.6, color=BODY)
        top.vlines(
            positions, level - 0.3, level + 0.3, color=ticks, linewidth=1.2 if len(rows) < 100 else 0.5
        )
    top.set(xticks=[], ylim=(len(bars) - 0.5, -0.5), frame_on=False)
    top.set_yticks(range(len(bars)), bars)
    top.tick_params(length=0)

    places = np.arange(len(rows))
    earliest, latest = _possible_places(group)
    axes.hlines(places, low, high, color="#b4bcc7", linewidth=np.clip(100 / len(rows), 0.4, 1))
    axes.hlines(
        places, earliest, latest, color=colours, linewidth=np.clip(200 / len(rows), 0.5, 4), alpha=0.55
    )
    axes.scatter(cm, places, s=np.clip(900 / len(rows), 1, 16), color=colours, linewidths=0, zorder=3)
    anchors = places[[row.framework for row in rows]]
    axes.scatter(
        cm[anchors], anchors, s=np.clip(900 / len(rows), 7, 16), color=FRAMEWORK, linewidths=0, zorder=4
    )
    axes.set_yticks(labelled, [_short(rows[row].marker) for row in labelled])
    margin = max(0.7, len(rows) / 80)
    axes.set(xlabel="Position (cM)", ylim=(len(rows) - 1 + margin, -margin))
    axes.grid(color="#eceff3", linewidth=0.6)
    start, end = min(0, low.min()), max(1, high.max(), *(positions[-1] for positions, _ in bars.values()))
    for panel in (top, axes):
        panel.set_xlim(start - 0.015 * end, 1.015 * end)
    return figure


def heat_maps(group: LinkageGroup) -> Figure:
    """The probability of each marker's place in the order, beside the two-point evidence."""
    count = len(group.map)
    names = [_short(row.marker, 12) for row in group.map] if count <= 20 else []
    foot = max(0.5, 0.15 + 0.07 * max(map(len, names), default=0))
    squares = [(0.95, foot, 2.7, 2.7), (4.65, foot, 2.7, 2.7)]
    keys = [(3.72, foot, 0.1, 2.7), (7.42, foot, 0.1, 1.25), (7.42, foot + 1.45, 0.1, 1.25)]
    figure, (ranks, pairs, rank_key, theta_key, lod_key) = _panels(foot + 3.0, squares + keys)
    extent = (0.5, count + 0.5, count + 0.5, 0.5)
    step = 1 + (count - 1) // _MOST_CELLS
    starts = np.arange(0, count, step)
    # In a large group a cell is a run of markers and a run of places, so probabilities add across it.
    probability = np.add.reduceat(np.add.reduceat(group.rank_probability, starts, axis=1), starts) / step
    theta, lod = group.two_point_theta[::step, ::step], group.two_point_lod[::step, ::step]
    below = np.tri(len(theta), k=-1, dtype=bool)
    for axes, key, values, colours, top, label in (
        (ranks, rank_key, probability, "Blues", 1 if count <= 100 else probability.max(), ""),
        (pairs, theta_key, np.where(below, theta, np.nan), "Oranges_r", 0.5, "θ, below"),
        (
            pairs,
            lod_key,
            np.where(below.T, lod, np.nan),
            "Purples",
            max(3, np.nanpercentile(lod[below], 95)),
            "LOD, above",
        ),
    ):
        image = axes.imshow(
            values,
            cmap=colours,
            norm=PowerNorm(0.5 if axes is ranks else 1, 0, top),
            extent=extent,
            interpolation="nearest",
        )
        figure.colorbar(image, cax=key, ticks=MaxNLocator(4)).set_label(label, fontsize=8)
    ranks.set_title("Probability of each place in the order", fontsize=9)
    pairs.set_title("Two-point recombination and LOD", fontsize=9)
    ranks.xaxis.set_major_locator(MaxNLocator(integer=True))
    ranks.set_xlabel("Place")
    if names:
        ranks.set_yticks(range(1, count + 1), names)
        pairs.set_xticks(range(1, count + 1), names, rotation=90)
        pairs.set_yticks([])
    else:
        ranks.set_ylabel("Marker, in map order")
        pairs.set_xlabel("Marker, in map order")
    return figure


def against_physical(group: LinkageGroup, markers: Sequence[Marker]) -> Figure | None:
    """Genetic against physical position, on the sequence that most of the group's markers come from."""
    sequences = Counter(marker.chromosome or "" for marker in markers if marker.bp)
    main, count = max(sequences.items(), key=lambda item: item[1], default=("", 0))
    if count < 3:
        return None
    points = [row for row, marker in enumerate(markers) if marker.bp and (marker.chromosome or "") == main]
    megabases = np.array([markers[row].bp for row in points]) / 1e6
    cm = [group.map[row].cm for row in points]
    low, high = _possible_places(group)[:, points]
    figure, [axes] = _panels(3.2, [(0.7, 0.5, _WIDTH - 0.85, 2.6)])
    axes.vlines(megabases, low, high, color=FRAMEWORK, linewidth=0.6, alpha=0.3)
    axes.scatter(megabases, cm, s=7, color=FRAMEWORK, linewidths=0)
    others = f" ({len(markers) - len(points):,} markers lie elsewhere)" if len(points) < len(markers) else ""
    axes.set(xlabel=f"Mb on {_short(main) or 'the physical map'}{others}", ylabel="cM")
    return figure


def crossovers(totals: NDArray[np.float64]) -> Figure:
    """Histograms of (person, side) crossovers, from sires and from dams."""
    figure, panels = _panels(2.3, [(0.7, 0.5, 3.3, 1.5), (4.7, 0.5, 3.3, 1.5)])
    most = int(np.nanmax(totals, initial=1) + 0.5)
    edges = np.arange(-0.5, most + 2 + most // 40, 1 + most // 40)
    for axes, counts, who, colour in zip(panels, totals.T, ("sires", "dams"), (MALE, FEMALE), strict=True):
        seen = counts[np.isfinite(counts)]
        axes.hist(seen, edges.tolist(), color=colour, rwidth=0.85)
        mean = f", mean {seen.mean():.2f}" if seen.size else ""
        axes.set_title(f"From {who}: {seen.size:,} meioses{mean}", fontsize=9)
        axes.set(xlabel="Crossovers", ylabel="Meioses")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def _panels(height: float, boxes: Sequence[tuple[float, float, float, float]]) -> tuple[Figure, list[Axes]]:
    """A page-wide figure. Boxes are left, bottom, width and height, in inches."""
    figure = Figure(figsize=(_WIDTH, height))
    panels = [figure.add_axes((x / _WIDTH, y / height, w / _WIDTH, h / height)) for x, y, w, h in boxes]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.set_axisbelow(True)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize(9)
    return figure, panels


def _possible_places(group: LinkageGroup) -> NDArray[np.float64]:
    """(2, marker): the cM of the first and the last place that each marker could take among the others."""
    cm = np.array([row.cm for row in group.map])
    return cm[np.array([(row.rank_low, row.rank_high) for row in group.map]).T - 1]


def _labelled_rows(group: LinkageGroup) -> list[int]:
    """Every marker where they fit; otherwise evenly spread ones."""
    return list(range(0, len(group.map), 1 + (len(group.map) - 1) // _MOST_LABELS))


def _short(label: str, most: int = 22) -> str:
    printable = "".join(filter(str.isprintable, label))
    return printable if len(printable) <= most else "…" + printable[1 - most :]
