"""Blend each leaf's polynomial with those of its ancestors.

A small node has a noisy slope and a large one a biased slope, and the best size differs from
place to place. So we average over all the ways to prune the tree, each by how well it fits:

1. Fit every node (node_fits.pyx), and estimate the noise from nodes large enough to show it.
2. Weigh the evidence for stopping at each node against that for going on to its children. Both
   are judged by the same noise, or else quiet nodes, such as those with no events, would win.
3. Give a node with too few rows for a shape the shape of its parent, at its own level.
4. Give each leaf the mean of the polynomials on its path, with their steps put back. Each counts
   by the chance that the tree stops there, and by how precisely it knows the slope at the leaf.
   The limits of what they may predict are averaged too. Data with no noise need none.
5. A leaf that straddles a step misfits its rows, and counts for less among a forest's trees.
"""

from libc.math cimport INFINITY, cbrt, exp, fabs, log, log1p, sqrt

from graftwood.interrupts cimport poll
from graftwood.leaves.least_squares cimport MAX_TERMS, Basis, combine, expand
from graftwood.leaves.node_fits cimport Node, NodeFits, logistic
from graftwood.memory cimport Buffer, data_of, reserve

import numpy as np

# A small table has few chances of a false split. So the prior odds against a split are the rows
# over ROWS_PER_ODDS, within these bounds.
cdef double ROWS_PER_ODDS = 24, MIN_ODDS = 4, MAX_ODDS = 12
# In few rows, the splits have fitted much of the noise; in a large share, the signal passes for it.
cdef double MIN_NOISE_ROWS = 10, MAX_NOISE_ROWS = 30, NOISE_SHARE = 0.1
cdef Py_ssize_t MIN_SPARE_ROWS = 4   # that a node needs, beyond one for each term, to have a shape
cdef double NO_NOISE = 1e-22         # as a share of the squared range of y
cdef double CLEAR_SIGNAL = 20        # what the splits explain, as a multiple of the noise


cdef struct Belief:
    double noise            # the variance of y around the truth
    double evidence         # the log odds of all prunings below a node against stopping there
    double stops, goes_on   # the chances that the pruned tree ends here, and further down
    const Node* shape       # itself or an ancestor
    double lift             # its level above that shape
    double low, high        # the limits of what it may predict


cdef struct Stored:
    # What a node stores for one output; `BlendedPolynomial` describes it.
    double terms[3]
    double centre, scale, weight, low, high


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef inline double softplus(double value) noexcept nogil:
    return max(value, 0.0) + log1p(exp(-fabs(value)))


cdef double restate(const Node* shape, double centre, double scale, double* terms) noexcept nogil:
    """Write a node's parabola around `centre`, and return its slope's precision within `scale`.

    That depends on neither y nor the size of far values of x, so that it favours no outcome.
    """
    cdef const Basis* basis = &shape.basis
    cdef double ratio = scale / basis.scale, inflation = 0, variance
    cdef double series[MAX_TERMS][3]
    cdef Py_ssize_t k
    expand(basis, (centre - basis.centre) / basis.scale, series)
    combine(basis, shape.along, series, terms)
    terms[1], terms[2] = terms[1] * ratio, terms[2] * ratio * ratio
    for k in range(1, basis.n_terms):
        variance = (series[k][1] ** 2 + (series[k][2] * ratio) ** 2) / basis.norms[k]
        inflation += shape.chances[k] * variance * basis.norms[1]
    return sqrt(shape.n_rows / (inflation or 1)) * (shape.rank_spread or 1)


def blend(NodeFits fits):
    """For each node, a row like `Stored`. A split keeps its own polynomial, with weight 1."""
    result = np.empty((fits.n_nodes, sizeof(Stored) // sizeof(double)))
    cdef Stored* out = <Stored*>data_of(result)
    cdef Buffer buffer = Buffer()
    cdef Belief* beliefs = <Belief*>reserve(buffer, fits.n_nodes * sizeof(Belief))
    cdef Py_ssize_t i
    with nogil:
        estimate_noise(fits, beliefs)
        weigh_prunings(fits, beliefs)
        for i in range(fits.n_nodes):
            choose_shape(fits, beliefs, i)
            blend_path(fits, beliefs, i, &out[i])
            if fits.nodes[i].right < 0:
                discount_misfit(fits, max(beliefs.noise, NO_NOISE), &fits.nodes[i], &out[i])
    return result


cdef inline bint shows_noise(NodeFits fits, Py_ssize_t i) noexcept nogil:
    cdef const Node* node = &fits.nodes[i]
    cdef double enough = clip(NOISE_SHARE * fits.nodes.n_rows, MIN_NOISE_ROWS, MAX_NOISE_ROWS)
    return not node.is_empty and (node.is_exact or node.n_rows >= enough)


cdef void estimate_noise(NodeFits fits, Belief* beliefs) noexcept nogil:
    """A node's noise is the mean, over its rows, of that in the smallest node that shows it."""
    cdef Py_ssize_t i, child
    cdef Py_ssize_t children[2]
    cdef const Node* node
    cdef double noise, share
    for i in reversed(range(fits.n_nodes)):
        node = &fits.nodes[i]
        if node.is_empty:
            continue
        beliefs[i].noise = node.variance
        if node.right >= 0:
            beliefs[i].noise, children = 0, [i + 1, node.right]
            for child in children:
                share = 0 if fits.nodes[child].is_empty else fits.nodes[child].weight / node.weight
                noise = beliefs[child].noise if shows_noise(fits, child) else node.variance
                beliefs[i].noise += share * noise
    for i in range(1, fits.n_nodes):
        if not shows_noise(fits, i):
            beliefs[i].noise = beliefs[fits.nodes[i].parent].noise


cdef inline double expected_error(const Node* node, double noise) noexcept nogil:
    """Each fitted term hides one residual, which is put back at the size of the noise."""
    return node.mean_square + noise * min(node.n_terms / node.n_rows, 1.0)


cdef double split_log_odds(NodeFits fits, const Belief* beliefs, Py_ssize_t i) noexcept nogil:
    """The evidence that the tree goes on below a split, given that it gets there, as log odds."""
    cdef const Node* node = &fits.nodes[i]
    cdef const Node* side
    cdef double noise = beliefs[i].noise, fall = expected_error(node, noise)
    cdef double log_odds = node.step_cost, contrast_noise = 0, share, side_noise
    cdef Py_ssize_t child
    cdef Py_ssize_t children[2]
    children = [i + 1, node.right]
    for child in children:
        side = &fits.nodes[child]
        if side.is_empty:
            continue
        share = side.weight / node.weight
        fall -= share * expected_error(side, noise)
        log_odds += beliefs[child].evidence
        # As in Welch's test, the noise of the smaller side counts most in their difference.
        side_noise = beliefs[child].noise if shows_noise(fits, child) else max(noise, side.variance)
        contrast_noise += (1 - share) * side_noise
    return log_odds + node.n_rows * fall / max(noise, contrast_noise) / (2 * fits.smoothing)


cdef void weigh_prunings(NodeFits fits, Belief* beliefs) noexcept nogil:
    cdef Py_ssize_t i
    cdef double log_odds, reached
    cdef double cost = log(clip(fits.nodes.n_rows / ROWS_PER_ODDS, MIN_ODDS, MAX_ODDS))
    for i in reversed(range(fits.n_nodes)):
        beliefs[i].evidence, beliefs[i].stops = 0, 1
        if fits.nodes[i].right >= 0 and not fits.nodes[i].is_empty:
            log_odds = split_log_odds(fits, beliefs, i) - cost
            beliefs[i].evidence, beliefs[i].stops = softplus(log_odds), logistic(-log_odds)
    for i in range(fits.n_nodes):
        reached = beliefs[fits.nodes[i].parent].goes_on if i else 1
        beliefs[i].goes_on = reached * (1 - beliefs[i].stops)
        beliefs[i].stops *= reached


cdef inline bint supports_shape(const Node* node) noexcept nogil:
    if node.is_empty or node.basis.n_terms == 1:
        return False
    return node.is_exact or node.n_rows >= node.basis.n_terms + MIN_SPARE_ROWS


cdef void choose_shape(NodeFits fits, Belief* beliefs, Py_ssize_t i) noexcept nogil:
    cdef Node* node = &fits.nodes[i]
    cdef Belief* belief = &beliefs[i]
    cdef double half, margin, level = 0
    cdef double terms[3]
    cdef Py_ssize_t row
    if i == 0 or supports_shape(node):
        # The term that a polynomial lacks is as small as the noise within its rows, and grows
        # with up to the cube of the distance. So this is how far it can be trusted.
        half = (node.high - node.low) / 2
        margin = half * max(cbrt(half / fits.unit / sqrt(belief.noise)) - 1, 0.0)
        belief.shape, belief.lift = node, 0
        belief.low, belief.high = node.low - margin, node.high + margin
        return
    cdef const Belief* parent = &beliefs[node.parent]
    belief.shape, belief.lift = parent.shape, parent.lift
    if node.is_empty:
        node.middle = fits.nodes[node.parent].middle
    else:
        for row in fits.rows[node.start:node.start + node.n_rows]:
            restate(belief.shape, fits.x[row], 0, terms)
            level += fits.weights[row] / node.weight * (terms[0] - node.along[0])
        belief.lift = -level
    belief.low = parent.low + (belief.lift - parent.lift)
    belief.high = parent.high + (belief.lift - parent.lift)


cdef int blend_path(
    NodeFits fits, const Belief* beliefs, Py_ssize_t i, Stored* out
) except -1 nogil:
    cdef const Belief* belief = &beliefs[i]
    cdef double weight, share, steps = 0
    cdef double terms[3]
    cdef Py_ssize_t k
    cdef bint is_split = fits.nodes[i].right >= 0
    out[0] = Stored([0, 0, 0], fits.nodes[i].middle, belief.shape.basis.scale, 0, 0, 0)
    while i >= 0:
        belief = &beliefs[i]
        weight = restate(belief.shape, out.centre, out.scale, terms) / fits.nodes.n_rows
        weight = 1 if is_split else weight * belief.stops
        if weight > 0:  # a running mean returns equal polynomials exactly
            out.weight += weight
            share, terms[0] = weight / out.weight, terms[0] + belief.lift + steps
            for k in range(3):
                out.terms[k] += share * (terms[k] - out.terms[k])
            out.low += share * (belief.low + steps - out.low)
            out.high += share * (belief.high + steps - out.high)
        steps += fits.nodes[i].step
        i = -1 if is_split else fits.nodes[i].parent
        poll(&fits.watch, 1)
    if beliefs.noise < NO_NOISE:
        out.low, out.high = -INFINITY, INFINITY
    return 0


cdef void discount_misfit(
    NodeFits fits, double noise, const Node* node, Stored* leaf
) noexcept nogil:
    """Only as far as the splits explain y. If they do not, a large error is just a rare event, and
    to discount it would bias the forest.
    """
    cdef double clarity = clip((fits.unsplit_error / noise - 1) / CLEAR_SIGNAL, 0, 1)
    cdef double squares = 0, u, error
    cdef Py_ssize_t row
    while node.is_empty:
        node = &fits.nodes[node.parent]
    for row in fits.rows[node.start:node.start + node.n_rows]:
        u = (fits.x[row] - leaf.centre) / leaf.scale
        error = fits.raw_y[row] - leaf.terms[0] - (leaf.terms[1] + leaf.terms[2] * u) * u
        squares += fits.weights[row] / node.weight * min((error / fits.unit) ** 2, 1.0)
    leaf.weight /= 1 + clarity * squares / noise
