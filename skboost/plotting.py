"""Pictures of a fitted model. They need matplotlib, which is imported on first use."""

import numbers
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from skboost.model.describe import name_features, name_left_categories, sum_by_source
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import LEAF, Tree
from skboost.runtime.packages.optional import import_optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Names are shown as they are: "$" does not start a formula.
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_NAME = 40
_MOST_INCHES = 60

_IMPORTANCE_LABELS = {
    "gain": "Mean gain of a split",
    "cover": "Mean cover of a split",
    "weight": "Number of splits",
    "total_gain": "Total gain",
    "total_cover": "Total cover",
}

# What a level and a leaf of a tree take at the full font size.
_FONT_POINTS = 9
_LEVEL_INCHES = 3.1
_LEAF_INCHES = 0.42
_LONGEST_LINE = 24


def plot_importance(
    model: Any,
    *,
    ax: "Axes | None" = None,
    importance_type: str | None = None,
    max_num_features: int | None = 30,
    show_values: bool = True,
    title: str = "Feature importance",
) -> "Axes":
    """Draw a bar for each feature that the trees use, the most important at the top.

    Parameters
    ----------
    model : fitted estimator or Forest
        The model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    importance_type : {"gain", "weight", "cover", "total_gain", "total_cover"}, optional
        By default, the estimator's own. The values are not normalised.
    max_num_features : int or None, default=30
        The most bars to draw, or None for all.
    show_values : bool, default=True
        Whether to write each value beside its bar.
    title : str, default="Feature importance"
        The title.

    Returns
    -------
    matplotlib.axes.Axes
    """
    forest = _find_forest(model)
    _check_limit("max_num_features", max_num_features)
    kind = getattr(model, "importance_type", "gain") if importance_type is None else importance_type
    importances = sum_by_source(forest.importances(kind), forest.schema)
    used = np.flatnonzero(sum_by_source(forest.importances("weight"), forest.schema))
    if len(used) == 0:
        raise ValueError("No tree of the model has a split, so no feature has any importance.")
    shown = used[np.argsort(-importances[used], kind="stable")][:max_num_features]
    names = name_features(forest.schema)

    ax = ax or _make_axes(7, 1.3 + 0.26 * len(shown))
    positions = -np.arange(len(shown))
    bars = ax.barh(positions, importances[shown], height=0.7)
    ax.set_yticks(positions, [_shorten(names[feature]) for feature in shown], **_PLAIN)
    if show_values:
        ax.bar_label(bars, [_round(value, 3) for value in importances[shown]], padding=3)
    ax.margins(x=0.12, y=0.3 / len(shown))
    ax.spines[["top", "right"]].set_visible(False)
    share = f" (top {len(shown):,} of {len(used):,} used features)" * (len(shown) < len(used))
    ax.set_xlabel(_IMPORTANCE_LABELS[kind] + share)
    ax.set_title(title, **_PLAIN)
    return ax


def plot_metric(model: Any, metric: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each validation set's score after every round, and mark where early stopping chose.

    Parameters
    ----------
    model : fitted estimator
        One that was fitted with validation rows.
    metric : str, optional
        A name in ``evals_result_``. By default the last, which early stopping watches.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not hasattr(type(model), "evals_result_"):
        raise TypeError(f"plot_metric takes a fitted estimator, not a {type(model).__name__}.")
    history = model.evals_result_
    metrics = list(dict.fromkeys(name for scores in history.values() for name in scores))
    if not metrics:
        raise ValueError(
            "The model has no scores to plot. Fit it with eval_set, with X_val and y_val, or with "
            "early_stopping_rounds."
        )
    metric = metrics[-1] if metric is None else metric
    if metric not in metrics:
        raise ValueError(f"The fit did not record {metric!r}. It recorded: {', '.join(metrics)}.")

    ax = ax or _make_axes(7, 4)
    for name, scores in history.items():
        if metric in scores:
            ax.plot(scores[metric], label=_shorten(name), marker="o" * (len(scores[metric]) == 1))
    if hasattr(model, "best_score"):
        best = model.best_iteration_
        ax.axvline(best, color="gray", linestyle=":", label=f"best round: {best}")
    for text in ax.legend().get_texts():
        text.update(_PLAIN)
    ax.locator_params(axis="x", integer=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("Round")
    ax.set_ylabel(_shorten(metric), **_PLAIN)
    return ax


def plot_tree(
    model: Any, tree_idx: int = 0, *, ax: "Axes | None" = None, max_depth: int | None = 4
) -> "Axes":
    """Draw one tree, from its root on the left to its leaves on the right.

    Parameters
    ----------
    model : fitted estimator or Forest
        The model.
    tree_idx : int, default=0
        The tree's position in ``model_.trees``.
    ax : matplotlib.axes.Axes, optional
        Where to draw, with text that shrinks to fit. By default, on a figure of the right size.
    max_depth : int or None, default=4
        The levels of splits to draw, or None for all. A deeper branch is drawn as one box.

    Returns
    -------
    matplotlib.axes.Axes
    """
    forest = _find_forest(model)
    _check_limit("max_depth", max_depth)
    tree = forest.tree(tree_idx)
    places, children = _lay_out(tree, max_depth)
    # The last level holds only leaves, which are narrow.
    n_levels = 0.5 + max(depth for depth, _ in places.values())
    n_rows = len(places) - len(children)
    width, height = _LEVEL_INCHES * n_levels, _LEAF_INCHES * n_rows
    # The title needs room too.
    ax = ax or _make_axes(width + 0.1, height + 0.5)
    ax.set(xlim=(-0.5, n_levels - 0.5), ylim=(n_rows - 0.5, -0.5))
    ax.set_axis_off()
    weight, values = forest.tree_weights[tree_idx], tree.values
    ax.set_title(
        f"Round {forest.tree_rounds[tree_idx]}"
        + f", output {forest.tree_outputs[tree_idx]}" * (forest.n_outputs > values.shape[1])
        + f", weight {weight:.4g}" * bool(weight != 1)
    )
    ax.figure.figure.draw_without_rendering()  # The layout decides how much room there is.
    room = np.divide(ax.bbox.size, ax.figure.dpi)
    points = _FONT_POINTS * min(room[0] / width, room[1] / height, 1)

    for node, pair in children.items():
        missing_side = 0 if tree.nodes["missing_go_to_left"][node] else 1
        for side, child in enumerate(pair):
            answer = ("yes", "no")[side] + ", missing" * (side == missing_side)
            _draw_branch(ax, places[node], places[child], answer, points)
    names, n_leaves = name_features(forest.schema), _count_leaves(tree)
    largest = np.abs(weight * values[n_leaves == 1]).max() or 1
    for node, (x, y) in places.items():
        if node in children:
            text, colour = _describe_split(tree, node, forest.schema, names), "white"
        elif n_leaves[node] > 1:
            text, colour = f"{n_leaves[node]:,} leaves", "whitesmoke"
        else:
            text = _describe_leaf(tree, node, weight, names)
            colour = _shade(weight * values[node, 0] / largest * (values.shape[1] == 1))
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "gray", "linewidth": 0.8}
        ax.text(x - 0.42, y, text, va="center", size=points, color="black", bbox=box, **_PLAIN)
    return ax


def _lay_out(
    tree: Tree, max_depth: int | None
) -> tuple[dict[int, tuple[int, float]], dict[int, tuple[int, int]]]:
    """Return the depth and the row of each node to draw, and the children of those that split."""
    places: dict[int, tuple[int, float]] = {}
    children: dict[int, tuple[int, int]] = {}
    depths, waiting = {0: 0}, [0]
    while waiting:
        node = waiting.pop()
        left, right = tree.nodes[["left", "right"]][node].tolist()
        if left == LEAF or depths[node] == max_depth:
            places[node] = depths[node], len(places)
        else:
            children[node], depths[left], depths[right] = (left, right), *[depths[node] + 1] * 2
            waiting += [right, left]
    for node, (left, right) in reversed(children.items()):
        places[node] = depths[node], (places[left][1] + places[right][1]) / 2
    return places, children


def _count_leaves(tree: Tree) -> Any:
    counts = np.ones(len(tree.nodes), np.int64)
    for node in np.flatnonzero(tree.nodes["feature"] != LEAF)[::-1]:
        counts[node] = counts[tree.nodes["left"][node]] + counts[tree.nodes["right"][node]]
    return counts


def _draw_branch(
    ax: "Axes", parent: tuple[int, float], child: tuple[int, float], answer: str, points: float
) -> None:
    start, fork, end = parent[0] - 0.42, parent[0] + 0.34, child[0] - 0.42
    rows = [parent[1], parent[1], child[1], child[1]]
    ax.plot([start, fork, fork, end], rows, color="gray", linewidth=0.8)
    side = "bottom" if child[1] < parent[1] else "top"
    offset = (0, 1 if side == "bottom" else -2)

    ax.annotate(
        answer,
        (fork, child[1]),
        offset,
        textcoords="offset points",
        va=side,
        size=0.8 * points,
        color="gray",
    )


def _describe_split(tree: Tree, node: int, schema: Schema, names: list[str]) -> str:
    feature, threshold = tree.nodes[["feature", "threshold"]][node].tolist()
    name = _shorten(names[feature], _LONGEST_LINE)
    if tree.nodes["category_words"][node]:
        left = name_left_categories(tree, node, schema)
        chosen = set(left)
        right = [value for value in schema.categories[feature] or () if value not in chosen]
        test = _list("not in", right) if 0 < len(right) < len(left) else _list("in", left)
    elif (levels := schema.levels.get(feature)) and threshold >= 0:
        test = f"≤ {_shorten(str(levels[int(min(threshold, len(levels) - 1))]), _LONGEST_LINE)}"
    else:
        test = f"≤ {_show_threshold(threshold, schema.kinds[feature])}"
    return f"{name} {test}" if len(name) + len(test) < _LONGEST_LINE else f"{name}\n{test}"


def _describe_leaf(tree: Tree, node: int, weight: float, names: list[str]) -> str:
    """Show a leaf's first few values, or its value and the columns that it is linear in."""
    values = [_round(weight * value, 4) for value in tree.values[node]]
    text = ", ".join(values[:2]) + f", +{len(values) - 2:,} more" * (len(values) > 2)
    features = [] if tree.terms is None else tree.terms["feature"][tree.terms["leaf"] == node]
    columns = _shorten(", ".join(names[feature] for feature in features), _LONGEST_LINE // 2)
    return f"{text}\n+ linear({columns})" if columns else text


def _list(relation: str, categories: list[Any]) -> str:
    """Name as many categories as fit on three lines, and count the rest."""
    lines = [relation + " {"]
    for position, category in enumerate(categories):
        text = _shorten(str(category), _LONGEST_LINE - 6)
        if len(lines[-1] + text) > _LONGEST_LINE:
            if len(lines) == 3:
                lines[-1] += f"+{len(categories) - position:,}"
                break
            lines.append("")
        lines[-1] += text + ", " * (position + 1 < len(categories))
    return "\n".join(line.rstrip() for line in lines) + "}"


def _show_threshold(threshold: float, kind: str) -> str:
    try:
        if kind == "datetime":
            return str(datetime(1970, 1, 1) + timedelta(seconds=threshold))
        if kind == "timedelta":
            return "-" * (threshold < 0) + str(timedelta(seconds=abs(threshold)))
    except OverflowError:
        pass  # Such as infinity, which parts the missing values from the rest.
    return _round(threshold, 6)


def _round(value: float, digits: int) -> str:
    """Round to significant digits, but keep those before the point: 20240101.5 is not 2.024e7."""
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:.{int(digits > 3)}f}".removesuffix(".0")
    return f"{value:.{digits}g}"


def _shorten(text: str, length: int = _LONGEST_NAME) -> str:
    """Make one line that keeps both ends, where similar names tend to differ."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def _shade(share: float) -> Any:
    from matplotlib import colormaps

    return colormaps["RdBu_r"](0.5 + 0.27 * share)


def _find_forest(model: Any) -> Forest:
    if isinstance(model, Forest):
        return model
    if not hasattr(type(model), "model_"):
        raise TypeError(
            f"Expected a fitted skboost estimator or its model_, not a {type(model).__name__}. "
            "For a Pipeline pass pipeline[-1], and for a search its best_estimator_."
        )
    return model.model_


def _check_limit(name: str, value: Any) -> None:
    if value is not None and not (isinstance(value, numbers.Integral) and int(value) > 0):
        raise ValueError(f"{name} must be a positive integer or None, not {value!r}.")


def _make_axes(width: float, height: float) -> "Axes":
    import_optional("matplotlib", "A plot")
    from matplotlib import pyplot

    size = min(width, _MOST_INCHES), min(height, _MOST_INCHES)
    return pyplot.subplots(figsize=size, layout="constrained")[1]
