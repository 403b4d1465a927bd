"""The splits of a causal forest: squared error on each row's influence on its node's effect."""

from libc.math cimport INFINITY, sqrt

from graftwood.criteria cimport Criteria, Summary
from graftwood.custom cimport Block, cloned_void, register, score_inlined

from graftwood.causal.leaf import Effect

cdef enum:
    TREATMENT, INSTRUMENT  # the columns of sample_data

cdef enum:
    # All but the first are scaled so that a child needs 1. Scoring then reads no parameter, which
    # lets the compiler score several splits at once.
    INFLUENCE, Z, Z_SQUARED, N_ABOVE, N_BELOW, N_STATISTICS


cdef class EffectContrast(Criteria):
    """Splits that part rows with different effects.

    With y, the treatment w and its instrument z centred in a node, the effect there is
    τ = Σzy / Σzw, and a row's influence on it is in proportion to z (y − τw).

    Parameters
    ----------
    min_arm_rows : int, default=5
        The rows that each child needs above the node's mean of z, and below it.
    min_variance_fraction : float, default=0.05
        The share of the node's Σz² that each child needs, around its own mean.
    """

    task = "regression"

    cdef public Py_ssize_t min_arm_rows
    cdef public double min_variance_fraction
    cdef double y_mean, w_mean, z_mean, effect, z_scale, row_share

    def __init__(self, min_arm_rows=5, min_variance_fraction=0.05):
        self.min_arm_rows, self.min_variance_fraction = min_arm_rows, min_variance_fraction

    def prepare(self, data):
        if data.sample_data is None or data.sample_data.shape[1] < 2:
            raise ValueError("sample_data must hold the treatment and its instrument")

    def default_leaf(self):
        return Effect()

    cdef int start_node(self, const Summary* node) except? -1 nogil:
        cdef double y = 0, w = 0, z = 0, zy = 0, zw = 0, zz = 0, weight
        cdef Py_ssize_t row
        for row in node.rows[:node.n_rows]:
            weight = self.sample_weight[row]
            y += weight * self.y[row, 0]
            w += weight * self.sample_data[row, TREATMENT]
            z += weight * self.sample_data[row, INSTRUMENT]
        self.y_mean, self.w_mean, self.z_mean = y / node.weight, w / node.weight, z / node.weight
        for row in node.rows[:node.n_rows]:
            weight, z = self.sample_weight[row], self.sample_data[row, INSTRUMENT] - self.z_mean
            zy += weight * z * (self.y[row, 0] - self.y_mean)
            zw += weight * z * (self.sample_data[row, TREATMENT] - self.w_mean)
            zz += weight * z * z
        self.effect = zy / zw if zw else 0
        self.z_scale = 1 / sqrt(max(self.min_variance_fraction, 1e-12) * zz) if zz else 0
        self.row_share = 1 / (self.min_arm_rows - 0.5)  # the half is clear of rounding errors
        return 0

    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return N_STATISTICS

    cdef Py_ssize_t n_counts(self) noexcept nogil:
        return 2

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        cdef double w = self.sample_data[row, TREATMENT] - self.w_mean
        cdef double z = self.sample_data[row, INSTRUMENT] - self.z_mean
        out[INFLUENCE] = z * (self.y[row, 0] - self.y_mean - self.effect * w)
        out[Z], out[Z_SQUARED] = z * self.z_scale, (z * self.z_scale) ** 2
        out[N_ABOVE], out[N_BELOW] = (z > 0) * self.row_share, (z <= 0) * self.row_share

    cdef double proxy_improvement(self, const Summary* left, const Summary* right) noexcept nogil:
        # The influences sum to 0 in the node, so this is the fall in their squared error.
        cdef double gain = explained(left, INFLUENCE) + explained(right, INFLUENCE)
        return gain if min(room(left), room(right)) >= 1 else -INFINITY


cdef inline double explained(const Summary* side, Py_ssize_t statistic) noexcept nogil:
    return side.sums[statistic] * (1 / side.weight) * side.sums[statistic]


cdef inline double room(const Summary* side) noexcept nogil:
    """1 or more if the side has enough of both arms."""
    return min(side.sums[N_ABOVE], side.sums[N_BELOW], side.sums[Z_SQUARED] - explained(side, Z))


cdef cloned_void score_block(void* criterion, const Block* block) noexcept nogil:
    score_inlined(
        criterion, block, <void*>EffectContrast.n_statistics, <void*>Criteria.impurity,
        <void*>EffectContrast.proxy_improvement,
    )


register(EffectContrast, score_block, False)
