"""The nodewise scaled lasso: each column regressed on the others, the support unpenalised.

A node is solved on a small working set, then checked against every column. That check reads the
Gram matrix if it is small, and else takes one matrix product for a whole block of nodes.
"""

from libc.stdlib cimport free

from plsim._core.base.linalg cimport matmul
from plsim._core.base.runtime cimport (
    NOT_CONVERGED, NO_MEMORY, OK, STOPPED, Arena, doubles, ints, release, run, stopped, take)
from plsim._core.nodewise.node cimport Node, Progress, advance, begin, new_node
from plsim._core.nodewise.projection cimport Combination, Projection, combine, project

cdef enum:
    MAX_GRAM_WIDTH = 2500   # 50 MB
    BLOCK = 192
    BLOCK_NUMBERS = 4000000

cdef double MAX_BLOCK_WORK = 4e9    # multiplications between two looks at the stop flag

cdef struct Team:
    const Regressions* job
    const Runner* runner
    Projection design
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


cdef int solve_block(Team* team, Worker* worker, Index first, Index count) noexcept nogil:
    cdef const Projection* design = &team.design
    cdef Index d = design.d, kept, k, j
    cdef int status = OK
    for k in range(count):
        j = first + k
        worker.pending[k] = <int> j
        status = status or begin(
            &worker.node, team.job.nodes[j], team.job.lams[j], team.terms + j, team.progress + j)
    while count > 0 and status == OK:
        if not design.gram:
            for k in range(count):
                worker.terms[k] = team.terms[worker.pending[k]]
            status = combine(design, worker.terms, count, worker.residuals, NULL, NULL, team.runner)
            matmul(True, False, count, d, design.n, 1, worker.residuals, count, design.matrix, d, 0,
                   worker.gradients, d)
        kept = 0
        for k in range(count):
            j = worker.pending[k]
            status = status or (STOPPED if stopped(team.runner) else advance(
                &worker.node, team.terms + j, team.progress + j, worker.gradients + k * d))
            worker.pending[kept] = <int> j
            kept += not team.progress[j].finished
        count = kept
    return status


cdef void work(void* argument, int rank) noexcept nogil:
    cdef Team* team = <Team*> argument
    cdef const Projection* design = &team.design
    cdef Index block = team.block, total = team.job.count, first = rank * block
    cdef Arena arena = Arena(NULL, False)
    cdef Worker worker = Worker(
        new_node(&arena, design, team.job.refit, team.job.importance), ints(&arena, block),
        <Combination*> take(&arena, block, sizeof(Combination)),
        doubles(&arena, 0 if design.gram else design.n * block), doubles(&arena, design.d * block))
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


cdef int regress_nodes(const Regressions* job, const Runner* runner) noexcept nogil:
    """Fill the job's outputs. They do not depend on the number of workers."""
    cdef Index n = job.n, d = job.d, count = job.count, size = job.support_size, k
    cdef bint keep_gram = d <= max(MAX_GRAM_WIDTH, n // 4) and (d <= 64 or 12 * count >= d)
    cdef Arena arena = Arena(NULL, False)
    cdef Team team
    team.job, team.runner = job, runner
    team.design.matrix, team.design.n, team.design.d = job.matrix, n, d
    team.block = 1 if keep_gram else max(1, min(
        BLOCK, count, max(16, BLOCK_NUMBERS // max(n, d)), <Index> (MAX_BLOCK_WORK / n / d)))
    team.workers = <int> max(1, min(runner.workers, (count + team.block - 1) // team.block))
    team.terms = <Combination*> take(&arena, count, sizeof(Combination))
    team.progress = <Progress*> take(&arena, count, sizeof(Progress))
    team.statuses = ints(&arena, team.workers)
    cdef double* adjustments = doubles(&arena, count * size)
    cdef int status = project(&team.design, &arena, job.support, size, keep_gram, runner)
    if status == OK:
        for k in range(count):
            team.terms[k] = Combination(0, NULL, NULL, adjustments + k * size)
        for k in range(team.workers):
            team.statuses[k] = STOPPED  # until the worker has run
        run(runner, work, &team, team.workers)
        for k in range(team.workers):
            status = status or team.statuses[k]
        status = status or combine(&team.design, team.terms, count, job.residuals, job.leverage,
                                   job.basis, runner)
        for k in range(count):
            free(team.terms[k].columns)
            free(team.terms[k].weights)
    status = status or report(job, team.progress)
    release(&arena)
    return status
