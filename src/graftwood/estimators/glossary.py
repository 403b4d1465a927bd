"""The description of each name that several estimators share. See `docstrings.documented`."""

PARAMETERS = """
n_estimators : int
    The number of trees.
criterion : str, or a Criteria class or instance
    What a split should improve. For classes: "gini", or "entropy" (also called "log_loss"). For
    numbers: "squared_error" (also "friedman_mse"), "absolute_error", "poisson", "partial_linear",
    "partial_quadratic" or "pairwise_distance". See `graftwood.criteria` to write your own.
splitter : {"best", "random"} or Splitter
    Whether each candidate feature offers its best split, or one drawn at random. A
    `graftwood.Splitter`, as a class or an instance, says what each node may try.
max_depth : int or None
    The most splits between the root and a leaf. None sets no limit.
min_samples_split : int or float
    The fewest rows in a node that is split. A float is a share of the rows that have weight.
min_samples_leaf : int or float
    The fewest rows in a leaf. A float is a share of the rows that have weight. A row that is drawn
    twice counts once.
min_weight_fraction_leaf : float
    The least share of the total weight in a leaf, from 0 to 0.5.
max_features : int, float, {"sqrt", "log2"} or None
    How many features each node draws as candidates: a count, a share, a function of their number,
    or None for all. Drawing goes on until one of them varies.
max_leaf_nodes : int or None
    If set, a tree takes the best split anywhere, until it has this many leaves.
min_impurity_decrease : float
    The least fall in impurity, times the node's share of the weight, for which a node is split.
ccp_alpha : float or "cv"
    Prune the subtrees that lower the impurity by at most this for each leaf. In a single tree,
    "cv" chooses the value by ten-fold cross-validation, with the one-standard-error rule.
monotonic_cst : array-like of int, dict or None
    For each feature, 1 if the prediction must rise with it, -1 if it must fall, and 0 if it is
    free. A dict goes by column name. It needs one numeric output, or two classes, in which case it
    holds for the second.
interaction_cst : list of lists of int or str, {"pairwise", "no_interactions"} or None
    Sets of features that may interact. The splits above any leaf all come from one set. The
    features that no set lists form one more.
feature_weights : array-like of float, dict or None
    How likely each feature is to be drawn as a candidate. A feature of weight 0 is never used. A
    dict goes by column name, and gives 1 to the columns that it leaves out.
missing : {"learn", "surrogate"}
    Whether each split learns a side for missing values, or sends them by other features that
    mimic it, as rpart does.
categorical_features : "from_dtype", array-like of str, int or bool, or None
    The columns that are split by subsets of their levels. "from_dtype" takes those of text or of
    a categorical dtype. Names, indices or a mask take those columns, and any other that cannot be
    read as numbers. None takes no column.
class_weight : dict, list of dicts, {"balanced", "balanced_subsample"} or None
    A weight for each label, which multiplies `sample_weight`; with several outputs, a list of
    them. "balanced" gives all classes the same total. Forests also take "balanced_subsample",
    which does so within each tree's sample.
leaf : Leaf or None
    What a leaf stores, and how the trees' leaves are combined: see `graftwood.leaves.Leaf`. None
    takes the one that suits the criterion.
bootstrap : bool
    Whether each tree draws its rows with replacement. Heavier rows are drawn more often, but each
    row is left out of about a third of the trees or more.
max_samples : int, float or None
    How many rows each tree draws: a count, or a share of the rows that have weight. With `groups`
    it counts groups. None draws as many as there are.
honest : {"tree", "forest"} or None
    Choose splits on some rows and fill the leaves from others. "tree" divides each tree's sample
    anew, and "forest" divides the table once. Standard errors need one of them.
honest_fraction : float
    The share of the rows that chooses the splits in an honest forest.
oob_score : bool, str or callable
    Score each training row by the trees that did not see it. True uses the measure of `score`.
    It may also be the name of a scikit-learn scorer such as "roc_auc", a scorer, or a function
    `metric(y_true, y_pred)`.
warm_start : bool
    Keep the trees of the last fit, and add more until there are `n_estimators`.
verbose : int
    Above 0, show a progress bar. It needs tqdm.
random_state : int, RandomState or None
    Seeds the samples, the features drawn, and the choice among equally good splits. An integer
    gives the same model on any number of threads.
n_jobs : int or None
    The number of threads. None means 1, unless joblib's `parallel_config` says otherwise, and -1
    means all cores.
"""

ARGUMENTS = """
X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
    The table. It may have missing values and categorical columns.
y : array-like of shape (n_rows,) or (n_rows, n_outputs)
    The responses or labels.
sample_weight : array-like of shape (n_rows,)
    How much each row counts. Only the ratios matter, and a row of weight 0 is left out.
groups : array-like of shape (n_rows,)
    A label for each row, such as its patient. A group's rows stay together in samples, honest
    halves, out-of-bag results and cross-validation folds.
sample_data : array-like of shape (n_rows,) or (n_rows, n_columns)
    Extra data about each row, for a criterion or a leaf of your own.
oob : bool
    If True, X must be the training table, and each row is given only the trees that did not see
    it. A row that every tree has seen gets no answer.
return_std : bool
    Also return standard errors. They need an honest forest, best with `bootstrap=False`,
    `max_samples=0.5` and 1,000 trees or more.
check_input : bool
    Accepted for scikit-learn's sake. The input is always checked.
"""

ATTRIBUTE_TYPES = """
categories_ : list of (tuple or None)
ccp_alpha_ : float
classes_ : ndarray of shape (n_classes,), or a list of them
estimator_ : estimator
estimators_ : tuple of estimators
estimators_samples_ : list of ndarray
expected_value_ : float or ndarray
feature_importances_ : ndarray of shape (n_features,)
feature_names_in_ : ndarray of shape (n_features,)
is_categorical_ : ndarray of shape (n_features,) or None
max_features_ : int
n_classes_ : int or list of int
n_features_in_ : int
n_outputs_ : int
oob_decision_function_ : ndarray of shape (n_rows, n_classes)
oob_prediction_ : ndarray of shape (n_rows,) or (n_rows, n_outputs)
oob_score_ : float
pruning_table_ : Table
tree_ : Tree
"""
