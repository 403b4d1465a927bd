"""Grow a tree node by node: depth first, best first, or in parts that threads share."""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint64_t

from graftwood.criteria.base cimport Criteria, Summary, Traits, summary_of
from graftwood.growth.data.ranked_matrix cimport RankedMatrix
from graftwood.growth.data.samples cimport Sample
from graftwood.growth.frontier cimport Frontier, NodeTask, pop, pop_best, push, sift_up
from graftwood.growth.node_store cimport (
    Bounds, NodeRecord, NodeStore, add_nodes, clear_nodes, extras_of, record_of,
)
from graftwood.growth.partition cimport Partitioner
from graftwood.growth.scoring.constraints cimport Limits
from graftwood.growth.scoring.node cimport BLOCKS, SLACK_IN_TOLERANCES, Node, NodeLoader
from graftwood.growth.search.features cimport SampleRange
from graftwood.growth.search.presorted cimport Presorter, SortedLists, left_lists, right_lists
from graftwood.growth.search.splitter cimport NodeSplitter, Split
from graftwood.growth.search.strategy cimport Strategy, starts_lists
from graftwood.growth.search.workspace cimport Workspace
from graftwood.memory cimport Buffer, data_of, reserve
from graftwood.randomness cimport random_bits
from graftwood.splitters.base cimport Proposal, SplitNode, Splitter

import numpy as np

cdef enum:
    MIN_PART_ROWS = 4096

cdef double EVEN_SHARE = 0.2718281828   # no simple fraction, so that rounding never decides
cdef uint64_t CRITERION_STREAM = 0x5DEECE66D     # sets a criterion's seed apart from the node's own


cdef struct SharedState:
    # What all the builders of one tree share.
    Sample* samples[2]      # a split moves its samples to the same place in the other array
    uint64_t seed
    double weight_unit
    double min_leaf_weight, min_gain


@cython.final
cdef class Builder:
    """The working memory to grow trees from one table, one after another."""

    cdef NodeLoader loader
    cdef Strategy strategy
    cdef NodeSplitter splitter
    cdef Splitter proposer  # a user's
    cdef bint follows_paths
    cdef Partitioner partitioner
    cdef Presorter presorter
    cdef NodeStore nodes
    cdef Frontier frontier, parts
    cdef Buffer samples, rows
    cdef SharedState shared
    cdef Py_ssize_t max_depth, max_leaves, min_split_rows, min_leaf_rows
    cdef double min_weight_fraction, min_decrease

    def __init__(self, RankedMatrix table, y, n_classes, method, settings):
        is_monotonic = settings.monotonic_cst is not None
        self.max_depth, self.max_leaves = settings.max_depth, settings.max_leaves
        self.min_split_rows = settings.min_split_rows
        # Every candidate has a row on each side, so a limit of one needs no counting.
        self.min_leaf_rows = settings.min_leaf_rows if settings.min_leaf_rows > 1 else 0
        self.min_weight_fraction = settings.min_weight_fraction
        self.min_decrease = settings.min_decrease
        self.follows_paths = settings.interaction_cst is not None or settings.splitter is not None
        self.loader = NodeLoader(y, n_classes, method, is_monotonic)
        self.strategy = Strategy(table, self.loader, settings)
        directions = settings.monotonic_cst if is_monotonic else np.zeros(table.n_features, np.int8)
        work = Workspace(self.loader, self.strategy, directions)
        self.splitter = NodeSplitter(table, work, settings)
        self.presorter = Presorter(table, self.splitter.pool, self.strategy)
        self.partitioner = Partitioner(self.splitter)
        self.nodes = NodeStore(table, method == BLOCKS or self.follows_paths, is_monotonic)
        self.frontier, self.parts = Frontier(), Frontier()
        self.samples, self.rows = Buffer(), Buffer()

    def start(self, weights, uint64_t seed, int n_threads, Splitter proposer, Criteria criterion):
        """Grow a tree. With several threads, return True if parts of it are left for `assist`."""
        cdef Py_ssize_t room = self.splitter.table.n_rows + 3, part_rows
        cdef const double* row_weights = <const double*>data_of(weights)
        cdef bint is_shared
        self.shared.samples[0] = <Sample*>reserve(self.samples, 2 * room * sizeof(Sample))
        self.shared.samples[1] = self.shared.samples[0] + room
        cdef NodeTask root
        root.node = root.depth = root.start = 0
        root.n_labels, root.seed = self.loader.n_classes, random_bits(&seed)
        root.bounds, root.lists = Bounds(-INFINITY, INFINITY), SortedLists(NULL, NULL)
        self.shared.seed, self.proposer = seed, proposer
        self.prepare(criterion)
        with nogil:
            root.n_rows = self.loader.list_samples(
                row_weights, self.shared.samples[0], &self.shared.weight_unit
            )
            clear_nodes(self.nodes)
            if self.max_leaves:
                self.grow_best_first(&root)
            else:
                # A presorted subtree stays in one part, so that parts change no rounding.
                part_rows = max(
                    MIN_PART_ROWS, self.strategy.max_listed_rows, root.n_rows // (3 * n_threads)
                )
                is_shared = n_threads > 1 and root.n_rows > part_rows and not self.follows_paths
                self.grow_depth_first(&root, part_rows if is_shared else 0)
        return self.parts.size > 0

    def assist(self, Builder owner, Criteria criterion):
        """Grow parts of another builder's tree, largest first, until there are none left."""
        cdef NodeTask task
        cdef Py_ssize_t node
        self.shared, self.loader.has_whole_weights = owner.shared, owner.loader.has_whole_weights
        self.prepare(criterion)
        while owner.parts.size:
            task = pop_best(owner.parts)
            node, task.node, self.loader.row_table.is_filled = task.node, 0, False
            with nogil:
                clear_nodes(self.nodes)
                self.grow_depth_first(&task, 0)
            owner.nodes.graft(node, self.nodes)
        self.strategy.report()

    def finish(self):
        """Return the tree's arrays, as `Tree` takes them, and its rows in order of leaf."""
        cdef const Traits* traits = self.loader.traits
        self.strategy.report()
        # Elsewhere, a gain follows from the impurities of a node and its children.
        cdef bint may_relabel = traits.depends_on_node and not traits.is_built_in
        return self.nodes.export(self.shared.weight_unit, may_relabel or traits.is_split_score)

    cdef int prepare(self, Criteria criterion) except -1:
        self.loader.use(criterion)
        self.strategy.prepare()
        self.splitter.work.prepare()
        self.splitter.pool.start_tree(self.shared.seed)
        self.frontier.size = self.parts.size = 0
        return 0

    cdef int grow_depth_first(self, NodeTask* task, Py_ssize_t max_part_rows) except -1 nogil:
        while True:
            if task.n_rows <= max_part_rows:
                task.priority = task.n_rows
                push(self.parts)[0] = task[0]
                sift_up(self.parts)
            elif self.examine(task):
                self.branch(task, push(self.frontier))
                continue
            if self.frontier.size == 0:
                return 0
            task[0] = pop(self.frontier)

    cdef int grow_best_first(self, NodeTask* task) except -1 nogil:
        cdef NodeTask right
        self.enqueue(task)
        while self.frontier.size and (self.nodes.n_nodes + 1) // 2 < self.max_leaves:
            task[0] = pop_best(self.frontier)
            self.branch(task, &right)
            self.enqueue(task)
            self.enqueue(&right)
        return 0

    cdef int enqueue(self, NodeTask* task) except -1 nogil:
        if self.examine(task):
            task.priority = self.splitter.split.gain * self.loader.node.unit * self.loader.node.unit
            push(self.frontier)[0] = task[0]
            sift_up(self.frontier)
        return 0

    cdef inline Sample* samples_of(self, const NodeTask* task) noexcept nogil:
        return self.shared.samples[task.depth & 1] + task.start

    cdef inline int branch(self, NodeTask* left, NodeTask* right) except -1 nogil:
        """Turn `left`, which holds a node that has a split, into its left child."""
        cdef Py_ssize_t first = self.nodes.n_nodes, parent = left.node
        record_of(self.nodes, left.node).left = first
        right.node, right.depth, right.n_labels = first + 1, left.depth + 1, left.n_labels
        right.start, right.n_rows = left.start + left.n_left, left.n_rows - left.n_left
        right.bounds, right.seed = left.bounds, random_bits(&left.seed)
        right.lists = right_lists(left.lists)
        left.node, left.depth, left.n_rows = first, left.depth + 1, left.n_left
        if left.lists.keys != NULL:
            left.lists = left_lists(self.presorter, left.lists, right.n_rows)
        if left.direction:
            self.separate_values(left, right)
        add_nodes(self.nodes, 2)
        if self.nodes.has_extras:
            extras_of(self.nodes, first).parent = extras_of(self.nodes, first + 1).parent = parent
        return 0

    cdef int separate_values(self, NodeTask* left, NodeTask* right) except -1 nogil:
        """Keep a constrained split monotonic, however its children are split in turn."""
        cdef double middle = self.predicted(left) / 2 + self.predicted(right) / 2
        middle = min(max(middle, left.bounds.lowest), left.bounds.highest)
        if left.direction > 0:
            left.bounds.highest = right.bounds.lowest = middle
        else:
            left.bounds.lowest = right.bounds.highest = middle
        return 0

    cdef double predicted(self, const NodeTask* task) except? -1 nogil:
        self.load(task)
        cdef Summary summary = summary_of(self.loader.node.total, self.loader.node.rows)
        return self.loader.predicted(&summary)

    cdef inline int load(self, const NodeTask* task) except -1 nogil:
        self.loader.seed = task.seed ^ CRITERION_STREAM
        return self.loader.load(self.samples_of(task), task.n_rows, task.n_labels, 0)

    cdef int examine(self, NodeTask* task) except -1 nogil:
        """Record a node. If it has a split, divide its samples and return True."""
        cdef const Node* node = &self.loader.node
        cdef bint is_leaf = task.depth >= self.max_depth or task.n_rows < self.min_split_rows
        if is_leaf and self.loader.traits.is_split_score:  # so there is no impurity to record
            self.loader.load_weight(self.samples_of(task), task.n_rows)
        else:
            self.load(task)
        record_of(self.nodes, task.node)[0] = NodeRecord(
            NAN if self.loader.traits.is_split_score else node.impurity * node.unit * node.unit,
            node.weight, self.nodes.splits.end, node.samples, task.n_rows, 0,
        )
        if self.nodes.has_bounds:
            extras_of(self.nodes, task.node).bounds = task.bounds
        if task.depth == 0:
            self.shared.min_leaf_weight = self.min_weight_fraction * node.weight
            self.shared.min_gain = self.min_decrease * node.weight
        if is_leaf or node.is_pure or node.weight < 2 * self.shared.min_leaf_weight:
            return False
        cdef SampleRange here = SampleRange(task.start, task.start + task.n_rows)
        self.choose_lists(task, here)
        if self.follows_paths:
            self.follow_path(task)
        if not self.find_split(task, here):
            return False
        if self.nodes.has_extras:
            extras_of(self.nodes, task.node).gain = max(self.splitter.split.gain, 0)
        task.direction = self.splitter.work.monotonic_cst[self.splitter.split.feature]
        task.n_labels = node.width
        task.n_left = self.partitioner.divide(
            self.shared.samples[~task.depth & 1] + task.start, self.nodes.splits
        )
        if task.lists.keys != NULL and (
            max(task.n_left, task.n_rows - task.n_left) >= self.strategy.min_listed_rows
        ):
            self.presorter.divide(
                task.lists, here, self.partitioner.codes, self.partitioner.cut, task.n_left
            )
        return True

    cdef int follow_path(self, NodeTask* task) except -1 nogil:
        """Let the features above the loaded node, and a user's splitter, say what it may try."""
        cdef const Sample* samples = self.samples_of(task)
        cdef int32_t* rows = <int32_t*>reserve(self.rows, task.n_rows * sizeof(int32_t))
        cdef SplitNode node = SplitNode(
            task.n_rows, task.depth, rows, self.nodes.features_above(task.node, task.depth)
        )
        cdef Py_ssize_t i
        self.splitter.pool.follow_path(node.features_above, node.depth)
        if self.proposer is not None:
            for i in range(task.n_rows):
                rows[i] = samples[i].row
            self.proposer._ask(&node, random_bits(&task.seed))
            self.splitter.pool.proposals = <Proposal*>reserve(self.proposer._proposals, 0)
            self.splitter.pool.n_proposals = self.proposer._n_proposals
        return 0

    cdef inline int find_split(self, NodeTask* task, SampleRange here) except -1 nogil:
        """Return whether the loaded node has a split that gains enough."""
        cdef const Node* node = &self.loader.node
        cdef const Split* split = &self.splitter.split
        cdef Limits* limits = &self.splitter.work.limits
        cdef uint64_t seed = random_bits(&task.seed)
        cdef double min_gain = self.shared.min_gain / node.unit / node.unit
        limits[0] = Limits(
            self.min_leaf_rows, self.shared.min_leaf_weight, task.bounds.lowest, task.bounds.highest
        )
        self.splitter.find(here, task.lists.keys, seed)
        if split.feature < 0 or split.gain + SLACK_IN_TOLERANCES * node.tolerance < min_gain:
            return False
        # A split that gains nothing may lead to ones that do. But then many cuts tie, and taking
        # the first each time would peel off one row after another. So look for an even one.
        cdef double least_tie = split.score - SLACK_IN_TOLERANCES * split.tolerance
        if split.gain <= node.tolerance and not self.splitter.is_random:
            limits.min_weight = max(limits.min_weight, EVEN_SHARE * node.weight)
            self.splitter.find(here, task.lists.keys, seed)
            if split.feature < 0 or split.score < least_tie:
                limits.min_weight = self.shared.min_leaf_weight
                self.splitter.find(here, task.lists.keys, seed)
        return True

    cdef inline void choose_lists(self, NodeTask* task, SampleRange here) noexcept nogil:
        if task.n_rows < self.strategy.min_listed_rows:
            task.lists = SortedLists(NULL, NULL)
        elif task.lists.keys == NULL and starts_lists(self.strategy, self.max_depth - task.depth):
            task.lists = self.presorter.sort(self.samples_of(task), here)
