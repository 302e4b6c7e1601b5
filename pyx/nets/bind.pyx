"""Farthest-first traversal and its chaining sums. Callers check the input and allocate the output."""
from libc.stdint cimport int64_t

from nets.api cimport Kernels, Net, Tree
from nets.nested cimport Nested, Node, find_bound, find_energies, find_gradient
from suprema._kernels.runtime cimport Crew, Source, attach

cdef const Kernels* kernels
attach("nets", <const void**>&kernels)

NODE_SIZE = sizeof(Node) // sizeof(double)


def traverse(Source values not None, const int64_t[::1] start not None, double radius, int64_t[::1] order not None,
             double[::1] radii not None, int64_t[::1] nearest not None, double[::1] distance not None,
             int64_t[:, ::1] scales, bint euclidean, Crew crew not None):
    """Returns the number of centres, and the route. `scales`, if given, gets the rows `link` and `level`."""
    cdef Net net = Net(&start[0], start.shape[0], order.shape[0], radius, euclidean, &order[0], &radii[0], &nearest[0],
                       &distance[0], NULL, NULL, 0, 0)
    cdef int status
    if scales is not None:
        net.link, net.level = &scales[0, 0], &scales[1, 0]
    with nogil:
        status = kernels.traverse(&values.table, &net, &crew.team)
    crew.check(status)
    return net.n_centers, net.route


def path_products(Source values not None, const int64_t[::1] parent not None, const int64_t[::1] leaf not None,
                  const int64_t[::1] offset not None, double gain, double[::1] out not None, Crew crew not None):
    cdef Tree tree = Tree(parent.shape[0], &parent[0], &leaf[0], &offset[0])
    cdef int status
    with nogil:
        status = kernels.path_products(&values.table, &tree, gain, &out[0], &crew.team)
    crew.check(status)


def level_sum(const double[::1] radii not None, const double[::1] distance not None):
    cdef double total = kernels.level_sum(&radii[0], radii.shape[0], &distance[0], distance.shape[0])
    if total < 0:
        raise MemoryError
    return total


def grow_tree(const int64_t[::1] columns not None, const int64_t[::1] link not None,
              const int64_t[::1] column_level not None, int64_t[::1] leaf not None, int64_t[::1] parent not None,
              int64_t[::1] level not None, int64_t[::1] offset not None):
    """Hang `columns`, coarse to fine, from their links, and return the number of nodes.

    Fills each column's `leaf`, and each node's `parent`, `level` and `offset`.
    """
    cdef Py_ssize_t k, above, node, n_new, count = 1
    cdef int64_t column, centre
    leaf[columns[0]] = parent[0] = level[0] = offset[0] = offset[1] = 0
    for k in range(1, columns.shape[0]):
        column, centre = columns[k], link[columns[k]]
        if level[leaf[centre]] < column_level[column]:
            # The centre's leaf becomes an inner node, and the centre gets a new leaf beside the column's.
            above, n_new = leaf[centre], 2
            leaf[centre] = count
        else:
            above, n_new = parent[leaf[centre]], 1
        for node in range(count, count + n_new):
            parent[node], level[node] = above, column_level[column]
            offset[node + 1] = offset[node] + (offset[above + 1] - offset[above]) + 1
        count += n_new
        leaf[column] = count - 1
    return count


def nested_bound(const int64_t[::1] parent not None, const int64_t[::1] level not None,
                 const int64_t[::1] offset not None, const double[::1] products not None,
                 const double[::1] rates not None, double[::1] gradient not None, double[:, ::1] scratch not None):
    """The bound for `rates`, one per level from 1, and its gradient in them.

    `scratch` has a row of NODE_SIZE for each node. Its first column ends up holding the energies.
    """
    cdef Tree tree = Tree(parent.shape[0], &parent[0], NULL, &offset[0])
    cdef Nested nested = Nested(tree, &level[0], &products[0], &rates[0], <Node*>&scratch[0, 0])
    find_energies(&nested)
    cdef double bound = find_bound(&nested)
    gradient[:] = 0
    find_gradient(&nested, bound, &gradient[0])
    return bound
