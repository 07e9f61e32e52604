"""The parameters that all estimators share, each declared once."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from skboost.backend import Capability, TreeMethod
from skboost.losses import Objective, copy_objective
from skboost.metrics.names import copy_metric
from skboost.model.describe import IMPORTANCE_TYPES
from skboost.parameters import rules
from skboost.parameters.fields import Automatic, Needs, OnlyWith, declares_parameters
from skboost.parameters.methods import choose_tree_method
from skboost.parameters.porting.advice import refuse_foreign_names
from skboost.parameters.porting.names import ATTRIBUTES
from skboost.parameters.rules import Rule

Auto = Literal["auto"]

_DART = OnlyWith("booster", "dart")


@declares_parameters
class Parameters(BaseEstimator):
    """The parameters that all estimators share. A pickle that predates one gets its default."""

    n_estimators: Annotated[
        int | Auto,
        rules.integer(0),
        'The number of rounds; with `warm_start`, the total. `"auto"` [chooses it](defaults.md), '
        'and the other `"auto"` parameters, on held-out rows. With a number, they have XGBoost\'s '
        "defaults.",
        Automatic(100, per_member=False),
    ] = "auto"
    learning_rate: Annotated[
        float | Auto, rules.NON_NEGATIVE, "The factor that shrinks each tree.", Automatic(0.3)
    ] = "auto"
    objective: Annotated[
        str | Objective | Callable[..., Any] | None,
        Rule("str, Objective or callable"),
        "The [loss](objectives.md). By default, `binary:logistic` or `multi:softprob` for a "
        "classifier, `reg:squarederror` for a regressor, and `rank:ndcg` for a ranker.",
    ] = None
    effort: Annotated[
        str,
        rules.one_of("normal", "high"),
        'What `n_estimators="auto"` spends: [`"high"`](defaults.md#high-effort) tries more '
        "members, and linear leaves.",
    ] = "normal"
    base_score: Annotated[
        float | Sequence[float] | None,
        rules.NUMBERS | rules.none("for the best constant"),
        "The prediction before any tree: one number, or one for each output. None is the best "
        "constant.",
    ] = None
    base_margin_column: Annotated[
        str | None,
        rules.instance("str", "the name of a column", str) | rules.none("if X holds no offsets"),
        "The column of `X` that holds each row's [offset](guide.md#offsets). It is not a feature.",
    ] = None
    warm_start: Annotated[bool, rules.FLAG, "Whether `fit` continues the fitted model."] = False
    random_state: Annotated[
        int | np.random.RandomState | np.random.Generator | None,
        rules.SEED | rules.none("for the seed 0"),
        "The seed of all sampling, or a NumPy generator to draw it from. None is 0, so fits "
        "repeat.",
    ] = None

    booster: Annotated[
        str,
        rules.BOOSTER,
        '`"dart"` drops some earlier trees while it fits each round. Its `"auto"` values are '
        'XGBoost\'s. For `"gblinear"`, use `sklearn.linear_model`.',
    ] = "gbtree"
    multi_strategy: Annotated[
        str,
        rules.one_of("one_output_per_tree", "multi_output_tree"),
        'Grow a tree for each class, target or quantile, or with `"multi_output_tree"` one for '
        "all.",
        Automatic("one_output_per_tree"),
    ] = "auto"
    linear_tree: Annotated[
        bool | Auto,
        rules.FLAG,
        "Whether each leaf holds a ridge model of the numeric columns that its path tests.",
        Automatic(False),
    ] = "auto"
    num_parallel_tree: Annotated[
        int,
        rules.integer(1),
        "The trees that a round averages, each on its own sample: a random forest.",
    ] = 1
    blend: Annotated[
        Sequence[Mapping[str, Any]] | Auto | None,
        rules.MEMBERS | rules.none("for one member"),
        'Further members to boost side by side and average, as dicts of a `"weight"` and the '
        "parameters in which they differ.",
        Automatic(None, per_member=False),
    ] = "auto"

    rate_drop: Annotated[float, rules.CHANCE, "A tree's chance of being dropped.", _DART] = 0.0
    skip_drop: Annotated[float, rules.CHANCE, "A round's chance of dropping none.", _DART] = 0.0
    one_drop: Annotated[
        bool,
        rules.FLAG | rules.integer(0, 1),
        "Whether a round that is not skipped drops at least one tree.",
        _DART,
    ] = False
    sample_type: Annotated[
        str,
        rules.one_of("uniform", "weighted"),
        'Drop trees evenly, or with `"weighted"` by their weights.',
        _DART,
    ] = "uniform"
    normalize_type: Annotated[
        str,
        rules.one_of("tree", "forest"),
        'A new tree weighs as much as one dropped tree, or with `"forest"` as all of them.',
        _DART,
    ] = "tree"

    max_depth: Annotated[
        int | Auto | None,
        rules.limit(-1),
        "The most splits from the root to a leaf. 0, -1 or None: no limit.",
        Automatic(6),
        Needs(
            Capability.UNLIMITED_DEPTH,
            "max_depth sets no limit: set it above 0",
            lambda params: params.max_depth == 0,
        ),
    ] = "auto"
    max_leaves: Annotated[
        int | None,
        rules.limit(0),
        "The most leaves of a tree. 0 or None: no limit.",
        Needs(Capability.MAX_LEAVES, "max_leaves sets a limit: set it to 0"),
    ] = 0
    grow_policy: Annotated[
        str,
        rules.one_of("depthwise", "lossguide"),
        'Split level by level, or with `"lossguide"` always the leaf with the largest gain.',
        Needs(Capability.LOSSGUIDE, "grow_policy is 'lossguide': set it to 'depthwise'"),
    ] = "depthwise"
    min_child_weight: Annotated[
        float | Auto,
        rules.NON_NEGATIVE,
        "The smallest sum of hessians in a leaf. When a node ranks categories by their values, a "
        "lighter one has the value 0, as in XGBoost.",
        Automatic(1.0, is_weight=True),
    ] = "auto"
    min_child_samples: Annotated[
        int,
        rules.integer(0),
        "The fewest sampled rows in a leaf, counted exactly. A row counts once whatever its "
        "weight. Above 1, histograms take twice the work.",
        Needs(
            Capability.MIN_CHILD_SAMPLES,
            "set min_child_samples to 1, and use min_child_weight",
            lambda params: params.min_child_samples > 1,
        ),
    ] = 1
    extra_trees: Annotated[
        bool | Auto,
        rules.FLAG,
        "Whether a node tries [one random cut](models.md#random-cuts) of each column, not all.",
        Automatic(False),
        Needs(Capability.EXTRA_TREES, "set extra_trees to False"),
    ] = "auto"
    gamma: Annotated[
        float,
        rules.NON_NEGATIVE,
        "The smallest gain of a split. Growth stops there; nothing is pruned.",
    ] = 0.0
    reg_lambda: Annotated[
        float | Auto,
        rules.NON_NEGATIVE,
        "The L2 penalty on leaf values.",
        Automatic(1.0, is_weight=True),
    ] = "auto"
    reg_alpha: Annotated[
        float, rules.NON_NEGATIVE, "The L1 penalty: a sum of gradients moves this far towards 0."
    ] = 0.0
    max_delta_step: Annotated[
        float | None,
        rules.NON_NEGATIVE | rules.none("for the objective's default"),
        "The largest leaf value before shrinking. 0: no limit. None: 0.7 for `count:poisson`, 8 if "
        "a class has under 2% of the weight (not in a random forest), else 0.",
    ] = None
    max_bin: Annotated[
        int,
        rules.integer(2, 65_536),
        "The most bins of a numeric column, the missing bin included, from 2 to 65,536. A "
        "categorical one gets up to 4,096 in any case. `exact` has no bins.",
    ] = 256

    subsample: Annotated[float, rules.FRACTION, "The chance that a round uses a row."] = 1.0
    sampling_method: Annotated[
        str,
        rules.one_of("uniform", "gradient_based"),
        '`"gradient_based"` prefers rows with large gradients, and weighs them to stay unbiased.',
    ] = "uniform"
    colsample_bytree: Annotated[
        float, rules.FRACTION, "The share of the columns for a tree, rounded down but at least one."
    ] = 1.0
    colsample_bylevel: Annotated[
        float,
        rules.FRACTION,
        "The share of a tree's columns for each level.",
        Needs(Capability.COLSAMPLE_BYLEVEL, "set colsample_bylevel to 1"),
    ] = 1.0
    colsample_bynode: Annotated[
        float | Auto,
        rules.FRACTION,
        "The share of a level's columns for each node.",
        Automatic(1.0),
        Needs(Capability.COLSAMPLE_BYNODE, "set colsample_bynode to 1"),
    ] = "auto"
    feature_weights: Annotated[
        Mapping[Any, float] | Sequence[float] | None,
        Rule("list or dict of float"),
        "Each column's odds in those samples, as a list or as a dict in which absent columns have "
        "1.",
        Needs(
            Capability.FEATURE_WEIGHTS,
            "set colsample_bylevel and colsample_bynode to 1, so that only trees sample by weight",
            lambda params: (
                params.feature_weights is not None
                and min(params.colsample_bylevel, params.colsample_bynode) < 1
            ),
        ),
    ] = None

    missing: Annotated[
        float,
        rules.number("the number that stands for a missing value, or NaN", lambda value: True),
        "A number that stands for a missing value, besides NaN. With 0, a sparse matrix's absent "
        "entries are missing.",
    ] = np.nan
    categorical_features: Annotated[
        Any,
        Rule("list of str, int or bool"),
        "Names, positions or a mask of categorical columns, besides those of strings or "
        "categories.",
    ] = None
    feature_types: Annotated[
        Sequence[str] | None,
        rules.FEATURE_TYPES | rules.none("to go by the dtypes"),
        'The same in XGBoost\'s spelling: `"c"` for each such feature, and `"q"`, `"int"`, '
        '`"float"` or `"i"` for each other.',
    ] = None
    enable_categorical: Annotated[
        bool,
        rules.FLAG,
        "If False, a column of strings or categories is refused unless it is listed.",
    ] = True
    target_statistics: Annotated[
        Auto | bool | Sequence[Any],
        Rule('"auto", bool or list of str or int'),
        "The categorical columns to split by [target statistics](defaults.md#target-statistics): "
        "those with many categories, all (True), none (False), or a list of names or positions.",
    ] = "auto"
    derived_columns: Annotated[
        str | bool,
        rules.one_of("auto", "all") | rules.FLAG,
        'Whether the trees also get [what dates, text and tags hold](derived-columns.md). `"all"` '
        'adds combinations of numbers, as `effort="high"` does. True is `"auto"`.',
    ] = "auto"
    text_features: Annotated[
        Sequence[Any] | None,
        rules.COLUMNS | rules.none("to go by the cells"),
        "Names or positions of columns to read as text or tags, besides those that look so.",
    ] = None
    max_cat_to_onehot: Annotated[
        int, rules.integer(1), "A column with fewer categories is split by one against the rest."
    ] = 4
    max_cat_threshold: Annotated[
        int,
        rules.integer(1),
        "The most categories that a split sets apart, without target statistics.",
    ] = 64
    monotone_constraints: Annotated[
        Mapping[Any, int] | Sequence[int] | str | None,
        Rule("dict, list or str"),
        "1 (increasing), -1 (decreasing) or 0, for each column or as a dict by name or position.",
        Needs(Capability.MONOTONE_CONSTRAINTS, "set monotone_constraints to None"),
    ] = None
    interaction_constraints: Annotated[
        Sequence[Sequence[Any]] | str | None,
        Rule("list of lists"),
        "Lists of columns. A path through a tree stays within one; an unlisted column stands "
        "alone.",
        Needs(Capability.INTERACTION_CONSTRAINTS, "set interaction_constraints to None"),
    ] = None

    scale_pos_weight: Annotated[
        float,
        rules.NON_NEGATIVE,
        "The weight of the positive class, `classes_[1]`, for two classes, multilabel targets or "
        "`reg:logistic`.",
    ] = 1.0

    early_stopping_rounds: Annotated[
        int | None,
        rules.integer(0) | rules.none("(like 0) to grow every round"),
        "Stop after this many rounds without a better score, and keep the rounds up to the best.",
    ] = None
    early_stopping_min_delta: Annotated[
        float,
        rules.NON_NEGATIVE,
        "A score is better only if it beats the best by more than this, in the metric's units.",
    ] = 0.0
    eval_metric: Annotated[
        Any,
        Rule("str, EvalMetric, scorer, callable or list"),
        "A [metric](objectives.md#metrics) or a list of them, to log. With "
        "`early_stopping_rounds`, the last decides. None is the objective's own.",
    ] = None
    validation_fraction: Annotated[
        float | None,
        rules.SHARE | rules.none("to hold out no rows"),
        'The share that `n_estimators="auto"` and early stopping hold out if `fit` gets no '
        "validation rows. Small tables pool up to five folds of a fifth. None gives the first a "
        "fixed schedule, and makes the second an error.",
    ] = 0.1
    cv: Annotated[
        Any,
        rules.integer(2) | rules.SPLITS | rules.none("to let the fit choose"),
        'How to hold out rows for `"auto"`, early stopping and intervals, as in `cross_validate`: '
        "a number of folds, a splitter, or up to 100 pairs of `(train, test)` indices. By default "
        "the fit decides; see `held_out_`.",
    ] = None
    callbacks: Annotated[
        Sequence[Callable[..., Any]] | None,
        rules.CALLBACKS | rules.none("for no callbacks"),
        "[Functions](guide.md#callbacks-and-progress) that get a `skboost.boosting.Progress` after"
        " every round, and may return True to stop.",
    ] = None

    tree_method: Annotated[
        str | TreeMethod,
        Rule("str or TreeMethod"),
        '`"hist"` (which `"auto"` means), `"exact"`, the name of another [tree '
        "method](guide.md#tree-methods), or an instance.",
    ] = "auto"
    device: Annotated[
        str,
        Rule("str"),
        '`"cuda"` or `"cuda:N"` turns `"auto"` and `"hist"` into `"gpu_hist"`. A plugin may know '
        "other devices.",
        Needs(
            Capability.CUDA,
            "set device to 'cpu'",
            lambda params: params.device.partition(":")[0] == "cuda",
        ),
    ] = "cpu"
    n_jobs: Annotated[
        int | None,
        rules.integer(-rules.LARGEST_COUNT) | rules.none("for all cores"),
        "The most threads. None or -1: all allowed cores. -2: all but one. It changes no model.",
    ] = None
    verbosity: Annotated[
        int,
        rules.integer(-1, 3),
        "0 or -1: nothing. 1: a bar for long fits. 2 or 3: each round's scores.",
    ] = 1
    importance_type: Annotated[
        str,
        rules.one_of(*IMPORTANCE_TYPES),
        'What `feature_importances_` shares out: `"gain"` or `"cover"` (means over a column\'s '
        'splits), `"total_gain"`, `"total_cover"`, or `"weight"` (their number).',
    ] = "gain"

    def __new__(cls, *arguments: Any, **params: Any) -> Self:
        refuse_foreign_names(cls, params, TypeError)
        return super().__new__(cls)

    # Hidden from type checkers, which would otherwise accept any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if advice := ATTRIBUTES.get(name):
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}. {advice}")
            # Looking again keeps the message of a property that raised.
            return object.__getattribute__(self, name)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``tree_method__option`` and the like also work on a plugin's name.

        Parameters
        ----------
        **params : dict
            New values, by name.

        Returns
        -------
        self
        """
        refuse_foreign_names(type(self), params, ValueError)
        device = params.get("device", self.device)
        copiers: dict[str, Callable[[Any], Any]] = {
            "tree_method": lambda method: clone(choose_tree_method(method, device)),
            "objective": copy_objective,
            "eval_metric": copy_metric,
        }
        for name, make_copy in copiers.items():
            if any(key.startswith(f"{name}__") for key in params):
                # A copy, since one instance may be shared among estimators or the points of a grid.
                params[name] = make_copy(params.get(name, getattr(self, name)))
        return super().set_params(**params)
