"""One nodewise regression: a scaled lasso on a working set that grows until it is optimal."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int16_t
from libc.stdlib cimport realloc
from libc.string cimport memcpy

from plsim._core.base.linalg cimport (
    cross_products, factorize, matmul, row_products, solve_lower, solve_upper)
from plsim._core.base.ordering cimport keep_largest
from plsim._core.base.runtime cimport NO_MEMORY, OK, doubles, ints, reserve, take
from plsim._core.base.simd cimport any_square_above, axpy, cloned, dot, scale
from plsim._core.nodewise.coarse cimport Search, coarse_error, coarse_violators
from plsim._core.nodewise.screen cimport fine_error, fine_gradient
from plsim._core.smooth.matrix cimport gather_matrix
from plsim._core.solve.descent cimport LASSO, SCRATCH_VECTORS, Penalty, Quadratic, descend

cdef enum:
    SCAN = 32
    LARGE_BATCH = 24
    FEW_ROWS = 128
    SECANTS = 20
    MAX_UPDATES = 500

cdef double EXPLAINED = 1e-10   # share of a column's squared norm that counts as nothing
cdef double TOLERANCE = 1e-6
cdef double ROUGH = 3e-3
cdef double COARSEST = 0.4      # of the threshold; a larger error would leave too many in doubt


cdef inline double limit(const Projection* design, Index j, double square) noexcept nogil:
    return square if square > EXPLAINED * design.squares[j] else 1e300


cdef Node new_node(Arena* arena, const Projection* design, const Screen* screen, bint refit,
                   const double* importance) noexcept nogil:
    cdef Index d = design.d, j
    cdef Node node = Node(
        design, screen, refit, importance, 0, False, doubles(arena, design.rank),
        doubles(arena, d), doubles(arena, d), doubles(arena, d), 0, doubles(arena, d),
        ints(arena, d), <float*> take(arena, design.n if screen else 0, sizeof(float)),
        <int16_t*> take(arena, d if screen else 0, sizeof(int16_t)), Buffer(NULL, 0))
    for j in range(0 if arena.failed else d):
        node.shared_limits[j] = limit(design, j, design.remainders[j])
    return node


cdef inline void focus(Node* node, Index column) noexcept nogil:
    cdef const Projection* design = node.design
    cdef Index rank = design.rank, d = design.d, j
    node.column, node.is_selected = column, design.position[column] >= 0
    node.square = design.remainders[column]
    if not node.is_selected:
        return
    memcpy(node.direction, design.inverse + design.position[column] * rank, rank * sizeof(double))
    node.square = 1 / dot(rank, node.direction, node.direction)
    scale(rank, sqrt(node.square), node.direction)
    if design.has_others:
        matmul(False, False, 1, d, rank, 1, node.direction, rank, design.coordinates, d, 0,
               node.restored, d)
        for j in range(d):
            node.own_limits[j] = limit(design, j, design.remainders[j] + node.restored[j] ** 2)


cdef inline void adjust(const Node* node, Combination* term) noexcept nogil:
    """Make the combination orthogonal to the support, the node itself excepted."""
    cdef const Projection* design = node.design
    cdef const double* along
    cdef Index a, k
    for a in range(design.rank):
        term.adjustment[a], along = 0, design.coordinates + a * design.d
        for k in range(term.size):
            term.adjustment[a] += term.weights[k] * along[term.columns[k]]
    if node.is_selected:
        axpy(design.rank, -dot(design.rank, node.direction, term.adjustment), node.direction,
             term.adjustment)


cdef inline bint checks_are_cheap(const Node* node, const float* products) noexcept nogil:
    if node.screen:
        return products == NULL or node.design.n <= FEW_ROWS
    return node.design.gram != NULL


cdef inline Index batch_size(const Node* node, const Combination* term,
                             const float* products) noexcept nogil:
    cdef Index least = 6 if checks_are_cheap(node, products) else LARGE_BATCH
    return min(node.design.d, max(term.size, least))


cdef bint may_check_coarsely(const Node* node, const Combination* term,
                             const Progress* progress) noexcept nogil:
    cdef const Projection* design = node.design
    cdef Index column = term.columns[0]
    return node.screen.cosines != NULL and design.position[column] < 0 and (
        coarse_error(node.screen, term)
        < COARSEST * progress.lam * sqrt(progress.noise * max(design.remainders[column], 0)))


cdef inline bint needs_residuals(const Node* node) noexcept nogil:
    return node.design.gram == NULL and node.screen == NULL


cdef inline void find_gradient(const Projection* design, const Node* node, const Combination* term,
                               const float* products, double* out) noexcept nogil:
    cdef Index k, d = design.d
    cdef double along = 0
    if products:
        fine_gradient(node.screen, term, products, out)
    else:
        memcpy(out, design.gram + node.column * d, d * sizeof(double))
        for k in range(1, term.size):
            if term.weights[k] != 0:
                axpy(d, term.weights[k], design.gram + term.columns[k] * d, out)
    if node.is_selected:
        for k in range(term.size):
            along += term.weights[k] * node.restored[term.columns[k]]
        axpy(d, along, node.restored, out)


cdef inline bint resize(Combination* term, Index size) noexcept nogil:
    cdef void* grown = realloc(term.columns, size * sizeof(int))
    if grown == NULL:
        return False
    term.columns = <int*> grown
    grown = realloc(term.weights, size * sizeof(double))
    if grown != NULL:
        term.weights = <double*> grown
    return grown != NULL


cdef inline Index find_violators(Node* node, const Combination* term, const Progress* progress,
                                 double* gradient, const float* products) noexcept nogil:
    """List in node.picks the columns that should join the working set; none if it is optimal."""
    cdef Index d = node.design.d, batch = batch_size(node, term, products), first, j, count = 0
    cdef const double* limits = node.own_limits if node.is_selected else node.shared_limits
    cdef double threshold = progress.lam * sqrt(progress.noise * node.square * (1 + 10 * TOLERANCE))
    if node.screen != NULL and products == NULL:
        return coarse_violators(node.screen, term, Search(
            threshold, limits, batch, 0, node.picks, node.keys, node.sums, node.residual))
    if not needs_residuals(node):
        find_gradient(node.design, node, term, products, gradient)
    cdef double bound = max(threshold - (fine_error(node.screen, term) if products else 0), 0) ** 2
    # Where a check is dear, columns that come close are taken along.
    cdef double level = bound if checks_are_cheap(node, products) else 0.6 * bound
    for j in range(term.size):
        gradient[term.columns[j]] = 0
    for first from 0 <= first < d by SCAN:
        if any_square_above(min(SCAN, d - first), gradient + first, level, limits + first):
            for j in range(first, min(first + SCAN, d)):
                if gradient[j] ** 2 > level * limits[j]:
                    count = keep_largest(gradient[j] ** 2 / limits[j], j, node.keys,
                                         node.picks, count, batch)
                    if count == batch:
                        level = node.keys[count - 1]
    return count if count and node.keys[0] > bound else 0


cdef inline int small_gram(const Projection* design, const Node* node, const Combination* term,
                           double* out, double* spare) noexcept nogil:
    """The projected products of the term's columns."""
    cdef Index size = term.size, d = design.d, a, b
    cdef const int* columns = term.columns
    if design.gram:
        for a in range(size):
            for b in range(a + 1):
                out[a * size + b] = out[b * size + a] = design.gram[columns[a] * d + columns[b]]
    elif node.screen != NULL and node.screen.columns != NULL and size > LARGE_BATCH:
        for a in range(size):
            memcpy(spare + a * design.n, node.screen.columns + columns[a] * design.n,
                   design.n * sizeof(double))
        row_products(spare, size, design.n, out)
    elif node.screen != NULL and node.screen.columns != NULL:
        for a in range(size):
            for b in range(a + 1):
                out[a * size + b] = out[b * size + a] = dot(
                    design.n, node.screen.columns + columns[a] * design.n,
                    node.screen.columns + columns[b] * design.n)
    else:
        if gather_matrix(&design.matrix, columns, size, spare) != OK:
            return NO_MEMORY
        cross_products(spare, design.n, size, out, NULL)
        for a in range(design.rank):
            for b in range(size):
                spare[a * size + b] = design.coordinates[a * d + columns[b]]
        matmul(True, False, size, size, design.rank, -1, spare, size, spare, size, 1, out, size)
    for a in range(size if node.is_selected else 0):
        for b in range(size):
            out[a * size + b] += node.restored[columns[a]] * node.restored[columns[b]]
    return OK


cdef inline double* prepare(const Projection* design, Node* node,
                            const Combination* term) noexcept nogil:
    """The term's Gram matrix, followed by room to work in; NULL if memory ran out."""
    cdef Index size = term.size, panel = 0 if design.gram else max(design.n, design.rank)
    if not reserve(&node.scratch, size * (size + max(panel, size, SCRATCH_VECTORS + 3) + 1)):
        return NULL
    if small_gram(design, node, term, node.scratch.data, node.scratch.data + size * size) != OK:
        return NULL
    return node.scratch.data


cdef inline void solve(Progress* progress, Combination* term, double* gram) noexcept nogil:
    """Minimise |node - others b| + lam |b|_1 on the working set, with columns of unit length."""
    cdef double tolerance = TOLERANCE if progress.exact else ROUGH
    cdef Index size = term.size, k = size - 1, a, b, update
    cdef double* norms = gram + size * size
    cdef double* coef = norms + size
    cdef Quadratic lasso = Quadratic(k, 0, gram + size + 1, size, coef, coef + k, coef + 2 * k)
    cdef double noise = 1, assumed = 0, last_noise = 0, last_assumed = 0, change, rate, accuracy = 1
    cdef bint solved = False
    for a in range(size):
        norms[a] = 1 / sqrt(gram[a * size + a])
    for a in range(size):
        for b in range(size):
            gram[a * size + b] *= norms[a] * norms[b]
    memcpy(lasso.gradient, gram + 1, k * sizeof(double))
    for a in range(k):
        coef[a] = -term.weights[a + 1] * norms[0] / norms[a + 1]
        if coef[a] != 0:
            axpy(k, -coef[a], lasso.gram + a * size, lasso.gradient)
    progress.converged = False
    for update in range(MAX_UPDATES):
        noise = max(1 - dot(k, coef, gram + 1) - dot(k, coef, lasso.gradient), 0)
        change = fabs(noise - assumed) / max(noise, EXPLAINED)
        if noise < EXPLAINED or (solved and accuracy == tolerance and change < 10 * tolerance):
            progress.converged = True
            break
        # On a fixed support the noise found is linear in the noise assumed, so secants converge.
        rate = (noise - last_noise) / (assumed - last_assumed) if 3 <= update < SECANTS else 0
        last_noise, last_assumed = noise, assumed
        assumed += (noise - assumed) / (1 - (rate if 0 < rate < 0.9 else 0))
        assumed = max(assumed, noise / 2)
        # While that level still moves, a rough solution will do.
        accuracy = max(tolerance, 0.03 * min(change, 1))
        solved = descend(&lasso, Penalty(LASSO, 1), progress.lam * sqrt(assumed),
                         accuracy * sqrt(assumed), 61)
    for a in range(k):
        term.weights[a + 1] = -coef[a] * norms[a + 1] / norms[0]
    progress.noise = noise


cdef inline double weigh_faint(const Node* node, const Combination* term, const double* gram,
                               double lam) noexcept nogil:
    """The importance of the chosen columns whose own cosine is below sqrt(2) times the level."""
    cdef Index k
    cdef double total = 0
    for k in range(1, term.size):
        if gram[k] * gram[k] < 2 * lam * lam * gram[0] * gram[k * term.size + k]:
            total += node.importance[term.columns[k]]
    return total


cdef inline void drop_zeros(Combination* term) noexcept nogil:
    cdef Index size = 1, k
    for k in range(1, term.size):
        if term.weights[k] != 0:
            term.columns[size], term.weights[size] = term.columns[k], term.weights[k]
            size += 1
    term.size = size


cdef inline int conclude(Node* node, Combination* term, Progress* progress) noexcept nogil:
    """Reduce the term to its support, refit it if asked, and find its product with the node."""
    drop_zeros(term)
    cdef Index size = term.size, a, k
    progress.product = node.square
    cdef double* gram
    if size > 1:
        gram = prepare(node.design, node, term)
        if gram == NULL:
            return NO_MEMORY
        if node.importance:
            progress.faint = weigh_faint(node, term, gram, progress.lam)
        if node.refit:
            k = factorize(gram + size + 1, size, size - 1, node.picks)
            for a in range(k):
                gram[a + 1] = gram[node.picks[a] + 1]
                term.columns[a + 1], term.weights[a + 1] = (
                    term.columns[node.picks[a] + 1], -gram[a + 1])
            solve_lower(gram + size + 1, size, k, term.weights + 1, 1)
            solve_upper(gram + size + 1, size, k, term.weights + 1, 1)
            term.size = k + 1
        progress.product = dot(term.size, gram, term.weights)
    if not progress.product > EXPLAINED * node.design.squares[node.column]:
        progress.product = 0
    return OK


cdef cloned check_and_solve(Node* node, Combination* term, Progress* progress, double* gradient,
                            const float* products, int* status) noexcept nogil:
    cdef const Projection* design = node.design
    cdef Index count = 0, k
    cdef double* gram
    focus(node, term.columns[0])
    if (design.has_others and node.square > EXPLAINED * design.squares[node.column]
            and progress.noise >= EXPLAINED):
        count = find_violators(node, term, progress, gradient, products)
    progress.finished = count == 0 and (progress.exact or progress.noise < EXPLAINED)
    if progress.finished:
        status[0] = conclude(node, term, progress)
        progress.product *= progress.noise >= EXPLAINED
    else:
        status[0] = NO_MEMORY
        # After a full batch more will come, so a rough solution serves.
        progress.exact = count < batch_size(node, term, products)
        if not resize(term, term.size + count):
            return
        for k in range(count):
            term.columns[term.size + k], term.weights[term.size + k] = node.picks[k], 0
        term.size += count
        gram = prepare(design, node, term)
        if gram == NULL:
            return
        status[0] = OK
        solve(progress, term, gram)
    if progress.finished or needs_residuals(node):
        adjust(node, term)


cdef int begin(Node* node, Index column, double lam, Combination* term,
               Progress* progress) noexcept nogil:
    """Start from the node alone. The caller frees the term's columns and weights."""
    if not resize(term, 1):
        return NO_MEMORY
    term.size, term.columns[0], term.weights[0] = 1, <int> column, 1
    progress[0] = Progress(
        lam=lam, noise=1, product=0, faint=0, exact=True, converged=True, finished=False)
    if needs_residuals(node):
        focus(node, column)
        adjust(node, term)
    return OK


cdef int advance(Node* node, Combination* term, Progress* progress, double* gradient,
                 const float* products) noexcept nogil:
    """Check the term's residual against every column, and solve again if one is missing.

    `products` are those of a screen's fine check, and else NULL. Without a screen or a Gram matrix
    they are in `gradient`, which is otherwise scratch.
    """
    cdef int status = OK
    check_and_solve(node, term, progress, gradient, products, &status)
    return status
