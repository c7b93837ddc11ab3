/* Vector primitives. They are inlined into callers marked PLSIM_CLONED, which the loader
 * dispatches to an AVX2 or a baseline build. */
#ifndef PLSIM_SIMD_H
#define PLSIM_SIMD_H

#include <math.h>
#include <stddef.h>

#if defined(PLSIM_DISPATCH) && defined(__clang__)
#define PLSIM_CLONED __attribute__((target_clones("fma", "default")))
#elif defined(PLSIM_DISPATCH)
#define PLSIM_CLONED __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#else
#define PLSIM_CLONED
#endif

#if defined(__GNUC__)
#define PLSIM_INLINE static inline __attribute__((always_inline))
#define plsim_prefetch(address) __builtin_prefetch(address)
#else
#define PLSIM_INLINE static __forceinline
#define plsim_prefetch(address) ((void)(address))
#endif

/* Columns that one pass of the smoother carries: four running moments of each fit in L1. */
#define PLSIM_STRIP 256

PLSIM_INLINE double plsim_dot(ptrdiff_t n, const double *x, const double *y) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (ptrdiff_t i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

PLSIM_INLINE void plsim_axpy(ptrdiff_t n, double a, const double *x, double *y) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) y[i] += a * x[i];
}

PLSIM_INLINE void plsim_scale(ptrdiff_t n, double a, double *x) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) x[i] *= a;
}

/* out[k] += sum_r c[k][r] * rows[r], for three rows of out and four rows, all `ld` apart. */
PLSIM_INLINE void plsim_axpy3x4(ptrdiff_t n, const double *c, ptrdiff_t ldc, const double *rows,
                                ptrdiff_t ld, double *out) {
    const double a0 = c[0], a1 = c[1], a2 = c[2], a3 = c[3];
    const double b0 = c[ldc], b1 = c[ldc + 1], b2 = c[ldc + 2], b3 = c[ldc + 3];
    const double c0 = c[2 * ldc], c1 = c[2 * ldc + 1], c2 = c[2 * ldc + 2], c3 = c[2 * ldc + 3];
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) {
        const double w = rows[i], x = rows[i + ld], y = rows[i + 2 * ld], z = rows[i + 3 * ld];
        out[i] = out[i] + a0 * w + a1 * x + a2 * y + a3 * z;
        out[i + ld] = out[i + ld] + b0 * w + b1 * x + b2 * y + b3 * z;
        out[i + 2 * ld] = out[i + 2 * ld] + c0 * w + c1 * x + c2 * y + c3 * z;
    }
}

/* Whether any x[i]^2 exceeds level * limit[i]. */
PLSIM_INLINE int plsim_any_square_above(ptrdiff_t n, const double *x, double level,
                                        const double *limit) {
    double count = 0;
#pragma omp simd reduction(+ : count)
    for (ptrdiff_t i = 0; i < n; i++) count += x[i] * x[i] > level * limit[i] ? 1.0 : 0.0;
    return count > 0;
}

/* moments[k] += c[k] * row, for four rows of moments that lie PLSIM_STRIP apart. */
PLSIM_INLINE void plsim_spread4(ptrdiff_t n, const double *c, const double *row, double *moments) {
    const double c0 = c[0], c1 = c[1], c2 = c[2], c3 = c[3];
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) {
        const double x = row[i];
        moments[i] += c0 * x;
        moments[i + PLSIM_STRIP] += c1 * x;
        moments[i + 2 * PLSIM_STRIP] += c2 * x;
        moments[i + 3 * PLSIM_STRIP] += c3 * x;
    }
}

/* out = base - sum_k c[k] * moments[k]; out may be base. */
PLSIM_INLINE void plsim_subtract4(ptrdiff_t n, const double *c, const double *moments,
                                  const double *base, double *out) {
    const double c0 = c[0], c1 = c[1], c2 = c[2], c3 = c[3];
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++)
        out[i] = base[i] - c0 * moments[i] - c1 * moments[i + PLSIM_STRIP]
                 - c2 * moments[i + 2 * PLSIM_STRIP] - c3 * moments[i + 3 * PLSIM_STRIP];
}

#endif
