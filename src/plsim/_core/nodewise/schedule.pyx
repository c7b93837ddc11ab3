"""The nodewise scaled lasso: each column regressed on the others, the support unpenalised.

A node is solved on a small working set, then checked against every column. That check reads the
Gram matrix if it is small, and else a screen of less precision. For a few nodes neither pays, and
it takes one matrix product for the block of them.
"""

from libc.math cimport erfc, sqrt
from libc.stdlib cimport free

from plsim._core.base.linalg cimport single_products
from plsim._core.base.runtime cimport (
    NOT_CONVERGED, NO_MEMORY, OK, STOPPED, Arena, doubles, ints, release, run, stopped, take)
from plsim._core.nodewise.node cimport Node, Progress, advance, begin, may_check_coarsely, new_node
from plsim._core.nodewise.projection cimport Combination, Projection, combine, project
from plsim._core.nodewise.screen cimport (
    Screen, build_screen, keeps_columns, keeps_cosines, single_residual)
from plsim._core.smooth.matrix cimport multiply_matrix

cdef enum:
    MAX_GRAM_WIDTH = 2500   # 50 MB
    BLOCK = 192
    COPY_PRICE = 500        # in columns of working sets
    BLOCK_NUMBERS = 4000000

cdef double MAX_BLOCK_WORK = 4e9    # multiplications between two looks at the stop flag

cdef struct Team:
    const Regressions* job
    const Runner* runner
    Runner alone            # what each of several workers runs on
    Projection design
    Screen screen
    bint is_screened
    Combination* terms
    Progress* progress
    int* statuses
    int workers
    Index block

cdef struct Worker:
    Node node
    int* pending
    Combination* terms
    double* residuals
    double* gradients
    float* singles      # residuals, for a screen
    float* products
    const float** checks    # where each pending node's products are, or NULL


cdef int check_block(Team* team, Worker* worker, Index count) noexcept nogil:
    """Take in one matrix product whatever the pending nodes cannot look up."""
    cdef const Projection* design = &team.design
    cdef Index n = design.n, d = design.d, fine = 0, k, j
    for k in range(count):
        j, worker.checks[k] = worker.pending[k], NULL
        worker.terms[k] = team.terms[j]
        if team.is_screened and not may_check_coarsely(
                &worker.node, team.terms + j, team.progress + j):
            single_residual(&team.screen, team.terms + j, worker.singles + fine * n)
            worker.checks[k], fine = worker.products + fine * d, fine + 1
    if fine:
        single_products(fine, d, n, worker.singles, team.screen.units, worker.products, d)
    if team.is_screened or design.gram:
        return OK
    cdef const Runner* runner = team.runner if team.workers == 1 else &team.alone
    return (combine(design, worker.terms, count, worker.residuals, NULL, NULL, runner)
            or multiply_matrix(&design.matrix, worker.residuals, count, worker.gradients, runner))


cdef int solve_block(Team* team, Worker* worker, Index first, Index count) noexcept nogil:
    cdef Index d = team.design.d, kept, k, j
    cdef int status = OK
    for k in range(count):
        j = first + k
        worker.pending[k] = <int> j
        status = status or begin(
            &worker.node, team.job.nodes[j], team.job.lams[j], team.terms + j, team.progress + j)
    while count > 0 and status == OK:
        status = check_block(team, worker, count)
        kept = 0
        for k in range(count):
            j = worker.pending[k]
            status = status or (STOPPED if stopped(team.runner) else advance(
                &worker.node, team.terms + j, team.progress + j,
                worker.gradients + (0 if team.is_screened else k * d), worker.checks[k]))
            # While its rows of the cosines are in the cache, a node goes on as far as they take it.
            while (status == OK and team.is_screened and not team.progress[j].finished
                   and may_check_coarsely(&worker.node, team.terms + j, team.progress + j)):
                status = advance(
                    &worker.node, team.terms + j, team.progress + j, worker.gradients, NULL)
            worker.pending[kept] = <int> j
            kept += not team.progress[j].finished
        count = kept
    return status


cdef void work(void* argument, int rank) noexcept nogil:
    cdef Team* team = <Team*> argument
    cdef const Projection* design = &team.design
    cdef Index block = team.block, total = team.job.count, first = rank * block
    cdef Arena arena = Arena(NULL, False)
    cdef Index exact = 1 if team.is_screened else block
    cdef Worker worker = Worker(
        new_node(&arena, design, &team.screen if team.is_screened else NULL, team.job.refit,
                 team.job.importance),
        ints(&arena, block), <Combination*> take(&arena, block, sizeof(Combination)),
        doubles(&arena, 0 if design.gram else design.n * exact), doubles(&arena, design.d * exact),
        <float*> take(&arena, block * design.n * team.is_screened, sizeof(float)),
        <float*> take(&arena, block * design.d * team.is_screened, sizeof(float)),
        <const float**> take(&arena, block, sizeof(float*)))
    cdef int status = NO_MEMORY if arena.failed else OK
    while first < total and status == OK:
        status = solve_block(team, &worker, first, min(block, total - first))
        first += team.workers * block
        if rank == 0 and team.runner.progress:
            team.runner.progress[0] = min(1.0, <double> first / total)
    team.statuses[rank] = status
    free(worker.node.scratch.data)
    release(&arena)


cdef int report(const Regressions* job, const Progress* progress) noexcept nogil:
    cdef Index k
    cdef bint all_converged = True
    for k in range(job.count):
        job.products[k] = progress[k].product
        all_converged = all_converged and progress[k].converged
        if job.faint:
            job.faint[k] = progress[k].faint
        if job.converged:
            job.converged[k] = progress[k].converged
    return OK if all_converged else NOT_CONVERGED


cdef double chosen_by_chance(const Regressions* job) noexcept nogil:
    return job.matrix.d * erfc(job.lams[0] * sqrt(job.matrix.n / 2.0)) if job.count else 0


cdef bint repays_all_products(const Regressions* job) noexcept nogil:
    """Whether the nodes' checks and working sets would cost as much as a Gram matrix."""
    cdef Index d = job.matrix.d
    return (d <= 64 or 4 * job.support_size > d
            or job.count * (12 + 8 * chosen_by_chance(job) ** 2 / d) >= d)


cdef double screen_bytes(Index n, Index d) noexcept nogil:
    """What the regressions of all columns take, beyond copies of the matrix."""
    return <double> d * d if d > MAX_GRAM_WIDTH and keeps_cosines(n, d) else 0


cdef void share_out(Team* team) noexcept nogil:
    cdef Index n = team.job.matrix.n, d = team.job.matrix.d, count = team.job.count
    team.block = max(1, min(
        BLOCK, count, max(16, BLOCK_NUMBERS // max(n, d)), <Index> (MAX_BLOCK_WORK / n / d)))
    if team.design.gram != NULL:
        team.block = 1
    team.workers = <int> max(1, min(team.runner.workers, (count + team.block - 1) // team.block))


cdef int project_for(const Regressions* job, Projection* design, Arena* arena,
                     const Runner* runner) noexcept nogil:
    """What this job needs of its matrix and support, and later jobs on them can use again."""
    cdef Index n = job.matrix.n, d = job.matrix.d
    # Large working sets need exact products so often that a larger Gram matrix is worth keeping.
    cdef Index widest = MAX_GRAM_WIDTH * (2 if chosen_by_chance(job) > 20 else 1)
    design.matrix = job.matrix
    return project(design, arena, job.support, job.support_size,
                   d <= max(widest, n // 4) and repays_all_products(job), runner)


cdef bint repays_a_screen(const Regressions* job, const Projection* design) noexcept nogil:
    """For a few nodes with large working sets, it is the copy by columns that pays."""
    return design.gram == NULL and design.has_others and (
        repays_all_products(job)
        or keeps_columns(design.n, design.d) and job.count * chosen_by_chance(job) > COPY_PRICE)


cdef int regress_projected(const Regressions* job, const Projection* design,
                           const Runner* runner) noexcept nogil:
    """Fill the job's outputs. They do not depend on the number of workers."""
    cdef Index count = job.count, size = job.support_size, k
    cdef Arena arena = Arena(NULL, False), screening = Arena(NULL, False)
    cdef Team team
    team.job, team.runner, team.alone, team.design = job, runner, runner[0], design[0]
    team.alone.workers, team.is_screened = 1, repays_a_screen(job, design)
    team.terms = <Combination*> take(&arena, count, sizeof(Combination))
    team.progress = <Progress*> take(&arena, count, sizeof(Progress))
    team.statuses = ints(&arena, max(runner.workers, 1))
    cdef double* adjustments = doubles(&arena, count * size)
    cdef int status = NO_MEMORY if arena.failed else OK
    if status == OK and team.is_screened:
        status = build_screen(
            &team.screen, &screening, &team.design, repays_all_products(job), runner)
    if status == OK:
        share_out(&team)
        for k in range(count):
            team.terms[k] = Combination(0, NULL, NULL, adjustments + k * size)
        for k in range(team.workers):
            team.statuses[k] = STOPPED  # until the worker has run
        run(runner, work, &team, team.workers)
        for k in range(team.workers):
            status = status or team.statuses[k]
        release(&screening)  # before the residuals take their memory
        status = status or combine(&team.design, team.terms, count, job.residuals, job.leverage,
                                   job.basis, runner)
        for k in range(count):
            free(team.terms[k].columns)
            free(team.terms[k].weights)
    status = status or report(job, team.progress)
    release(&arena)
    return status


cdef int regress_nodes(const Regressions* job, const Runner* runner) noexcept nogil:
    cdef Arena arena = Arena(NULL, False)
    cdef Projection design
    cdef int status = (
        project_for(job, &design, &arena, runner) or regress_projected(job, &design, runner))
    release(&arena)
    return status
