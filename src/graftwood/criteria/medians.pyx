"""The absolute error around the weighted median, for every prefix of a sequence of points.

The points are sorted by value once. A scan links them into a list and removes them one by one, last
first. The median then moves by about one link each time, so the scan is linear. Very uneven
weights can make it jump instead; such a scan starts again with a Fenwick tree, in O(n log n).

`spare` is scratch memory for n + 2 points.
"""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

cdef enum:
    FEW_POINTS = 8  # sorted by counting the smaller ones
    STEPS_PER_POINT = 16  # beyond this, walking along the list costs more than the tree


cdef void sort_points(Point* points, Py_ssize_t n, Point* spare) noexcept nogil:
    """Merge sort by value, with no branch on a comparison."""
    cdef Py_ssize_t half = n // 2, i = 0, j = half, from_right, place
    if n <= FEW_POINTS:
        memcpy(spare, points, n * sizeof(Point))
        for i in range(n):
            place = 0
            for j in range(i):
                place += spare[j].value <= spare[i].value
            for j in range(i + 1, n):
                place += spare[j].value < spare[i].value
            points[place] = spare[i]
        return
    sort_points(points, half, spare)
    sort_points(points + half, n - half, spare)
    memcpy(spare, points, n * sizeof(Point))
    while i < half and j < n:
        from_right = spare[j].value < spare[i].value
        points[i + j - half] = spare[i + ((j - i) & -from_right)]
        j += from_right
        i += 1 - from_right
    memcpy(points + i + j - half, spare + i, (half - i) * sizeof(Point))


cdef Median find_median(const Point* points, Py_ssize_t n) noexcept nogil:
    cdef double total = 0, below = 0, cost = 0
    cdef Py_ssize_t i, place = 0
    for i in range(n):
        total += points[i].weight
    while place < n - 1 and 2 * (below + points[place].weight) < total:
        below += points[place].weight
        place += 1
    for i in range(n):
        cost += points[i].weight * fabs(points[i].value - points[place].value)
    return Median(place, 2 * below + points[place].weight - total, cost)


cdef void prefix_costs(
    const Point* points, Py_ssize_t n, Median median, const int32_t* places, Py_ssize_t step,
    double* costs, double* medians, Point* spare,
) noexcept nogil:
    """Set costs[i] to the cost of the i points at places[0], places[step], ..., for 0 < i < n.

    Likewise `medians`, unless it is NULL.
    """
    if not costs_by_list(points, n, median, places, step, costs, medians, <Link*> spare + 1):
        costs_by_tree(points, n, points[median.place].value, places, step, costs, medians, spare)


cdef bint costs_by_list(
    const Point* points, Py_ssize_t n, Median median, const int32_t* places, Py_ssize_t step,
    double* costs, double* medians, Link* links,
) noexcept nogil:
    cdef Py_ssize_t i, gone, budget = STEPS_PER_POINT * n
    cdef Link link
    for i in range(n):
        links[i] = Link(i - 1, i + 1)
    for i in range(n - 1, 0, -1):
        gone = places[i * step]
        link = links[gone]
        if gone == median.place:
            move(&median, points, link.above if link.above < n else link.below)
        links[link.below].above = link.above
        links[link.above].below = link.below
        median.cost -= points[gone].weight * fabs(points[gone].value - points[median.place].value)
        median.balance += points[gone].weight * (2 * (gone > median.place) - 1)

        while -median.balance > points[median.place].weight and links[median.place].above < n:
            move(&median, points, links[median.place].above)
            budget -= 1
        while median.balance > points[median.place].weight and links[median.place].below >= 0:
            move(&median, points, links[median.place].below)
            budget -= 1
        if budget < 0:
            return False
        costs[i] = median.cost
        if medians != NULL:
            medians[i] = middle(points, median, links[median.place], n)
    return True


cdef double middle(const Point* points, Median median, Link link, Py_ssize_t n) noexcept nogil:
    """Where two points share the median, it is halfway between them, as in a leaf."""
    cdef double weight = points[median.place].weight * (1 - 1e-9)
    cdef Py_ssize_t other = median.place
    if median.balance >= weight and link.below >= 0:
        other = link.below
    elif -median.balance >= weight and link.above < n:
        other = link.above
    return points[median.place].value / 2 + points[other].value / 2


cdef inline void move(Median* median, const Point* points, Py_ssize_t neighbour) noexcept nogil:
    cdef const Point* old = points + median.place
    cdef double direction = 1 if neighbour > median.place else -1
    median.balance += direction * old.weight
    median.cost += median.balance * (points[neighbour].value - old.value)
    median.balance += direction * points[neighbour].weight
    median.place = neighbour


cdef void costs_by_tree(
    const Point* points, Py_ssize_t n, double centre, const int32_t* places, Py_ssize_t step,
    double* costs, double* medians, Point* tree,
) noexcept nogil:
    """Each node of the tree holds the sums of w and of w × (value − centre) over its range."""
    cdef double weight = 0, moment = 0, weight_below, moment_below, offset
    cdef Py_ssize_t i, node, span, top = 1
    cdef const Point* point
    memset(tree, 0, (n + 1) * sizeof(Point))
    while 2 * top < n:
        top *= 2
    for i in range(n - 1):
        point = points + places[i * step]
        offset = point.weight * (point.value - centre)
        weight += point.weight
        moment += offset
        node = places[i * step] + 1
        while node <= n:
            tree[node].weight += point.weight
            tree[node].value += offset
            node += node & -node

        weight_below = moment_below = 0
        node, span = 0, top
        while span:
            if node + span < n and 2 * (weight_below + tree[node + span].weight) < weight:
                node += span
                weight_below += tree[node].weight
                moment_below += tree[node].value
            span //= 2
        offset = points[node].value - centre
        costs[i + 1] = moment - 2 * moment_below + offset * (2 * weight_below - weight)
        if medians != NULL:
            medians[i + 1] = points[node].value
