/* Vector primitives. They are inlined into callers marked PLSIM_CLONED, which the loader
 * dispatches to an AVX2 or a baseline build. */
#ifndef PLSIM_SIMD_H
#define PLSIM_SIMD_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#if defined(PLSIM_DISPATCH) && defined(__clang__)
#define PLSIM_CLONED __attribute__((target_clones("fma", "default")))
#elif defined(PLSIM_DISPATCH)
#define PLSIM_CLONED __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#else
#define PLSIM_CLONED
#endif

#if defined(__GNUC__)
#define PLSIM_INLINE static inline __attribute__((always_inline))
#define PLSIM_LANES _Pragma("omp simd")
#define plsim_prefetch(address) __builtin_prefetch(address)
#else
#define PLSIM_INLINE static __forceinline
#define PLSIM_LANES
#define plsim_prefetch(address) ((void)(address))
#endif

/* Columns that one pass of the smoother carries: four running moments of each fit in L1. */
#define PLSIM_STRIP 256

/* Sums are kept in explicit lanes: a reduction clause would give one chain, summed through memory. */
#define PLSIM_DOT(name, type, lanes)                                        \
    PLSIM_INLINE type name(ptrdiff_t n, const type *x, const type *y) {     \
        type sum = 0;                                                       \
        ptrdiff_t i = 0;                                                    \
        if (n >= 2 * lanes) {                                               \
            type a[lanes] = {0}, b[lanes] = {0};                            \
            for (; i + 2 * lanes <= n; i += 2 * lanes) {                    \
                PLSIM_LANES for (int k = 0; k < lanes; k++) {               \
                    a[k] += x[i + k] * y[i + k];                            \
                    b[k] += x[i + lanes + k] * y[i + lanes + k];            \
                }                                                           \
            }                                                               \
            for (int k = 0; k < lanes; k++) sum += a[k] + b[k];             \
        }                                                                   \
        for (; i < n; i++) sum += x[i] * y[i];                              \
        return sum;                                                         \
    }

PLSIM_DOT(plsim_dot, double, 4)
PLSIM_DOT(plsim_single_dot, float, 8)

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

/* out[4 x 8] = a'b, for n rows that lie `ld` apart. Numbers `ahead` of b are fetched meanwhile. */
PLSIM_INLINE void plsim_cross4x8(ptrdiff_t n, const double *a, const double *b, ptrdiff_t ld,
                                 ptrdiff_t ahead, double *out, ptrdiff_t ldo) {
    double s0[8] = {0}, s1[8] = {0}, s2[8] = {0}, s3[8] = {0};
    for (ptrdiff_t i = 0; i < n * ld; i += ld) {
        plsim_prefetch(b + i + ahead);
        PLSIM_LANES for (int k = 0; k < 8; k++) {
            s0[k] += a[i] * b[i + k];
            s1[k] += a[i + 1] * b[i + k];
            s2[k] += a[i + 2] * b[i + k];
            s3[k] += a[i + 3] * b[i + k];
        }
    }
    for (int k = 0; k < 8; k++) {
        out[k] = s0[k];
        out[k + ldo] = s1[k];
        out[k + 2 * ldo] = s2[k];
        out[k + 3 * ldo] = s3[k];
    }
}

/* sum += row * weight / 256, rounded down: the high half of a product, sixteen at a time. */
PLSIM_INLINE void plsim_add_bytes(ptrdiff_t n, int16_t weight, const int8_t *row, int16_t *sum) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++)
        sum[i] += (int16_t)(((int32_t)(int16_t)(row[i] * 256) * weight) >> 16);
}

PLSIM_INLINE int plsim_any_size_above(ptrdiff_t n, const int16_t *x, int16_t level) {
    int16_t found = 0;
    for (ptrdiff_t i = 0; i < n; i++) found |= -(int16_t)((x[i] > level) | (x[i] < (int16_t)-level));
    return found;
}

/* Whether any x[i]^2 exceeds level * limit[i]. */
PLSIM_INLINE int plsim_any_square_above(ptrdiff_t n, const double *x, double level,
                                        const double *limit) {
    int64_t found = 0;
    for (ptrdiff_t i = 0; i < n; i++) found |= x[i] * x[i] > level * limit[i] ? -1 : 0;
    return found != 0;
}

/* copy = row, and sum += a * row. */
PLSIM_INLINE void plsim_copy_and_add(ptrdiff_t n, double a, const double *row, double *copy,
                                     double *sum) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) {
        sum[i] += a * row[i];
        copy[i] = row[i];
    }
}

/* row -= base + t * (right - left). */
PLSIM_INLINE void plsim_subtract_line(ptrdiff_t n, const double *base, double t, const double *left,
                                      const double *right, double *row) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) row[i] -= base[i] + t * (right[i] - left[i]);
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
