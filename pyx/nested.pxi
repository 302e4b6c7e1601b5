# The nested chaining bound, on a tree in which every inner node has at least two children.

def grow_tree(const int64_t[::1] columns not None, const int64_t[::1] link not None,
              const int64_t[::1] level not None, int64_t[::1] leaf not None, int64_t[:, ::1] nodes not None,
              int64_t[::1] offset not None):
    """Hang `columns`, coarse to fine, from their links. A column that gains children splits off a node of its own.

    Fills the rows of `nodes` (parent, level), each column's `leaf`, and `offset`. Returns the number of nodes.
    """
    cdef Py_ssize_t k, node, count = 1
    cdef int64_t column, centre
    cdef bint splits
    leaf[columns[0]] = nodes[0, 0] = nodes[1, 0] = offset[0] = offset[1] = 0
    for k in range(1, columns.shape[0]):
        column, centre = columns[k], link[columns[k]]
        splits = nodes[1, leaf[centre]] < level[column]
        node = leaf[centre] if splits else nodes[0, leaf[centre]]
        if splits:
            leaf[centre] = count
        for count in range(count, count + 1 + splits):
            nodes[0, count], nodes[1, count] = node, level[column]
            offset[count + 1] = offset[count] + (offset[node + 1] - offset[node]) + 1
        leaf[column] = count
        count += 1
    return count


def nested_bound(const int64_t[::1] parent not None, const int64_t[::1] level not None,
                 const int64_t[::1] offset not None, const double[::1] products not None,
                 const double[::1] rates not None, double[::1] gradient not None, double[:, ::1] space not None):
    """The bound for `rates`, one per level from 1 and never falling, and its gradient in them.

    `space` has five rows, a node to a column. The first ends up holding W = |sum of rate * increment|^2 / 2.
    """
    cdef Py_ssize_t node, above, k, count = parent.shape[0]
    cdef double* w = &space[0, 0]
    cdef double* top = &space[1, 0]         # with `mass`, the log-sum-exp of the children; later their pull
    cdef double* mass = &space[2, 0]
    cdef double* value = &space[3, 0]
    cdef double* pull = &space[4, 0]        # the bound's derivative in `value`, and then in `w`
    cdef double rate, cross, ratio, bound
    for node in range(count):
        top[node], mass[node], pull[node] = -INFINITY, 0, 0     # `pull` first holds the children's level
    w[0] = 0
    for node in range(1, count):
        rate, cross, above = rates[level[node]], 0, parent[node]
        for k in range(offset[node] + 1, offset[node + 1]):
            cross += rates[level[above]] * products[k]
            above = parent[above]
        w[node] = w[parent[node]] + rate * (cross + rate * products[offset[node]] / 2)
        pull[parent[node]] = level[node]
    for node in range(count - 1, 0, -1):
        value[node], above = w[node], parent[node]
        if pull[node]:
            top[node] += log(mass[node])
            value[node] += rates[level[node]] / rates[<Py_ssize_t>pull[node]] * (top[node] - w[node])
        if value[node] > top[above]:
            top[above], mass[above] = value[node], 1 + mass[above] * exp(top[above] - value[node])
        else:
            mass[above] += exp(value[node] - top[above])
    top[0] += log(mass[0])
    bound = top[0] / rates[1]

    gradient[:] = 0
    gradient[1] = -bound / rates[1]
    mass[0] = 1 / rates[1]                  # now the bound's derivative in a node's log-sum-exp
    for node in range(1, count):
        k = <Py_ssize_t>pull[node]
        pull[node] = mass[parent[node]] * exp(value[node] - top[parent[node]])
        if k:
            ratio = rates[level[node]] / rates[k]
            mass[node] = pull[node] * ratio
            gradient[level[node]] += mass[node] * (top[node] - w[node]) / rates[level[node]]
            gradient[k] -= mass[node] * (top[node] - w[node]) / rates[k]
            pull[node] -= mass[node]
    for node in range(count - 1, 0, -1):
        rate, above, cross = rates[level[node]], parent[node], 0
        pull[above] += pull[node]
        for k in range(offset[node] + 1, offset[node + 1]):
            cross += rates[level[above]] * products[k]
            gradient[level[above]] += pull[node] * rate * products[k]
            above = parent[above]
        gradient[level[node]] += pull[node] * (cross + rate * products[offset[node]])
    return bound
