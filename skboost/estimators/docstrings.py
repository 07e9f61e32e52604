"""The parts of the class docstrings that all estimators share."""

import re
import textwrap

from skboost.parameters.declaration import Estimator

_SECTIONS = {
    "parameters": """\
n_estimators : int or "auto", default="auto"
    The number of boosting rounds; with `warm_start`, the total. "auto" chooses it, and the other
    "auto" parameters, on the validation set, or else on held-out rows before a fit on all rows.
    With a number, the other "auto" parameters have XGBoost's defaults.
learning_rate : float or "auto", default="auto"
    The factor that shrinks each tree.
effort : {"normal", "high"}, default="normal"
    How much `n_estimators="auto"` spends on its search and its blend. "high" may use linear leaves.
base_score : float or list of float, optional
    The prediction before any tree. By default, the best constant.
base_margin_column : str, optional
    The column of X that holds each row's `base_margin`, in `fit` and after. It is not a feature.
warm_start : bool, default=False
    Let `fit` add rounds to the fitted model, on the same rows or new ones.
random_state : int, RandomState or Generator, optional
    The seed of all sampling. None is the seed 0, so fits repeat.
booster : {"gbtree", "dart"}, default="gbtree"
    "dart" drops some earlier trees while it fits each round. Its "auto" values are XGBoost's.
multi_strategy : {"auto", "one_output_per_tree", "multi_output_tree"}, default="auto"
    Grow a tree for each class, target or quantile, or one tree whose leaves hold them all.
linear_tree : bool or "auto", default="auto"
    Fit a ridge model in each leaf, on the numeric columns that its path tests.
num_parallel_tree : int, default=1
    The trees that a round averages, each on its own sample: a random forest.
blend : list of dict, "auto" or None, default="auto"
    Further members to boost side by side and average. Each has a "weight" and the parameters in
    which it differs. The member with the estimator's own parameters has the rest of the weight.
rate_drop, skip_drop : float, default=0.0
    Under "dart", a tree's chance of being dropped, and a round's chance of dropping none.
one_drop : bool, default=False
    Under "dart", drop at least one tree, unless the round is skipped.
sample_type : {"uniform", "weighted"}, default="uniform"
    Under "dart", drop trees evenly or by their weights.
normalize_type : {"tree", "forest"}, default="tree"
    Under "dart", a new tree weighs as much as one dropped tree, or as all of them.
max_depth : int, "auto" or None, default="auto"
    The most splits from the root to a leaf; 0 or None for no limit.
max_leaves : int or None, default=0
    The most leaves of a tree; 0 or None for no limit.
grow_policy : {"depthwise", "lossguide"}, default="depthwise"
    Split level by level, or always the leaf with the largest gain.
min_child_weight : float or "auto", default="auto"
    The smallest sum of hessians in a leaf.
min_child_samples : int, default=1
    The fewest sampled rows in a leaf, whatever their weights.
extra_trees : bool or "auto", default="auto"
    Whether a node tries one random cut of each column, and not all of them.
gamma : float, default=0.0
    The smallest gain of a split.
reg_lambda : float or "auto", default="auto"
    The L2 penalty on leaf values.
reg_alpha : float, default=0.0
    The L1 penalty on leaf values.
max_delta_step : float, optional
    The largest leaf value before shrinking; 0 for no limit. By default the objective decides.
max_bin : int, default=256
    The most bins of a numeric column, the one for missing values included.
subsample : float, default=1.0
    The share of the rows that each round uses.
sampling_method : {"uniform", "gradient_based"}, default="uniform"
    Sample rows evenly, or prefer those with large gradients and weigh them to stay unbiased.
colsample_bytree, colsample_bylevel : float, default=1.0
    The share of the columns for each tree, and of those for each level.
colsample_bynode : float or "auto", default="auto"
    The share of those for each node.
feature_weights : sequence or dict of float, optional
    Each column's odds in those samples. In a dict, a column that is not named has 1.
missing : float, default=np.nan
    A number that stands for a missing value, besides NaN.
categorical_features : list of str, int or bool, optional
    Columns to treat as categorical, besides those that hold strings or categories.
feature_types : list of str, optional
    XGBoost's spelling of `categorical_features`: "c" for each such feature, "q" for each other.
enable_categorical : bool, default=True
    If False, a column of strings or categories is refused unless it is listed.
target_statistics : "auto", bool or list of str or int, default="auto"
    The categorical columns that trees see as cross-fitted target means and counts: those with many
    categories, all, none, or the listed ones. The model stores sets of categories either way.
max_cat_to_onehot : int, default=4
    A column with fewer categories is split by one category against the rest.
max_cat_threshold : int, default=64
    The most categories that a split sets apart.
monotone_constraints : dict, sequence or str, optional
    1 for increasing, -1 for decreasing and 0 for free, for each column or by name.
interaction_constraints : list of lists, optional
    Groups of columns, by name or position. A path through a tree stays within one group.
scale_pos_weight : float, default=1.0
    The weight of the positive class, ``classes_[1]``, for a logistic objective.
early_stopping_rounds : int, optional
    Stop after this many rounds without a better score, and keep the rounds up to the best.
early_stopping_min_delta : float, default=0.0
    A score is better only if it beats the best by more than this, in the metric's units.
eval_metric : str, EvalMetric, scorer, callable or list, optional
    How to score validation sets. Early stopping watches the last. By default, the objective's.
validation_fraction : float or None, default=0.1
    The share of the rows that "auto" and early stopping hold out if `fit` gets no validation set.
cv : int, splitter or iterable of (train, test) indices, optional
    The rows that "auto" and intervals hold out, as in scikit-learn. By default the fit chooses.
callbacks : list of callable, optional
    Each gets a `skboost.boosting.Progress` after every round, and may return True to stop.
tree_method : str or TreeMethod, default="auto"
    "hist" (which "auto" means), "exact", a plugin's name, or an instance.
device : str, default="cpu"
    "cuda" or "cuda:N" trains on a GPU, with ``gpu_hist``. A plugin may know other devices.
n_jobs : int, optional
    The most threads to use; by default, all cores. It never changes the model.
verbosity : int, default=1
    0 or -1 shows nothing, 1 a bar for long fits in a terminal or notebook, 2 or 3 each round.
importance_type : str, default="gain"
    The measure of importance: "gain", "weight", "cover", "total_gain" or "total_cover".""",
    "attributes": """\
model_ : Forest
    The trees.
n_features_in_ : int
    The number of features. A column of offsets or of queries is not one.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if they had any.
feature_importances_ : ndarray of shape (n_features_in_,)
    Each column's share of the `importance_type`.
n_iter_ : int
    The number of rounds in `model_`.
learning_rate_ : float
    The learning rate that the fit used.
chosen_params_ : dict
    What the fit used for each parameter that may be "auto". Set them to repeat it.
ignored_features_ : list
    The categorical columns that the fit left out as noise: their names, or else their positions.
best_iteration_ : int
    The last round of `model_`, from 0: the best round, if the fit used early stopping.
evals_result_ : dict
    For each validation set and each metric, the score of every round that was grown.""",
}


def lists_shared_sections(cls: Estimator) -> Estimator:
    """Fill in the lines ``{parameters}`` and ``{attributes}`` of a class's docstring."""
    cls.__doc__ = re.sub(
        r"^( *)\{(parameters|attributes)\}$",
        lambda line: textwrap.indent(_SECTIONS[line[2]], line[1]),
        cls.__doc__ or "",
        flags=re.MULTILINE,
    )
    return cls
