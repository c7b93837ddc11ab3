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

/* Without wide vectors, BLAS beats our own matrix products, since it finds them at run time. */
#if defined(PLSIM_DISPATCH) || (defined(__GNUC__) && defined(__AVX2__))
#define PLSIM_HAS_WIDE_VECTORS 1
#else
#define PLSIM_HAS_WIDE_VECTORS 0
#endif

#if defined(__GNUC__)
#define PLSIM_INLINE static inline __attribute__((always_inline))
#define PLSIM_LANES _Pragma("omp simd")
#define PLSIM_INLINED __attribute__((always_inline))
#define PLSIM_UNROLLED _Pragma("GCC unroll 8")
#define plsim_prefetch(address) __builtin_prefetch(address)
typedef double plsim_four __attribute__((vector_size(32), aligned(8), may_alias));
#define plsim_add_four(sum, a, x) ((sum) += (a) * (x))
#else
#define PLSIM_INLINE static __forceinline
#define PLSIM_LANES
#define PLSIM_INLINED
#define PLSIM_UNROLLED
#define plsim_prefetch(address) ((void)(address))
typedef struct { double lane[4]; } plsim_four;
#define plsim_add_four(sum, a, x) for (int l = 0; l < 4; l++) (sum).lane[l] += (a) * (x).lane[l]
#endif

/* Compilers keep arrays of plsim_four in registers, where arrays of doubles would be spilled. */
#define plsim_four_at(address) (*(plsim_four *)(address))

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

/* out[count x 8] += c[count x n] rows[n x 8], for a constant count of at most six. The entries of c
 * lie `down` and `across` apart. */
PLSIM_INLINE void plsim_add_panel(int count, ptrdiff_t n, const double *c, ptrdiff_t down,
                                  ptrdiff_t across, const double *rows, ptrdiff_t ld, double *out,
                                  ptrdiff_t ldo) {
    plsim_four left[6], right[6];
    PLSIM_UNROLLED for (int k = 0; k < count; k++) {
        left[k] = plsim_four_at(out + k * ldo);
        right[k] = plsim_four_at(out + k * ldo + 4);
    }
    for (ptrdiff_t i = 0; i < n; i++) {
        const plsim_four x = plsim_four_at(rows + i * ld), y = plsim_four_at(rows + i * ld + 4);
        plsim_prefetch(rows + i * ld + 24);
        PLSIM_UNROLLED for (int k = 0; k < count; k++) {
            plsim_add_four(left[k], c[k * down + i * across], x);
            plsim_add_four(right[k], c[k * down + i * across], y);
        }
    }
    PLSIM_UNROLLED for (int k = 0; k < count; k++) {
        plsim_four_at(out + k * ldo) = left[k];
        plsim_four_at(out + k * ldo + 4) = right[k];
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

/* out = a + b, for a constant number of fours; out may be a. */
PLSIM_INLINE void plsim_add_fours(int fours, const double *a, const double *b, double *out) {
    PLSIM_UNROLLED for (int f = 0; f < 4 * fours; f += 4) {
        plsim_four sum = plsim_four_at(a + f);
        plsim_add_four(sum, 1.0, plsim_four_at(b + f));
        plsim_four_at(out + f) = sum;
    }
}

/* sums[j] += the rows that codes[g][j] picks from each of four tables of 256 rows. A row holds a
 * constant number of fours. */
PLSIM_INLINE void plsim_add_looked_up(int fours, ptrdiff_t n, const uint8_t *codes, ptrdiff_t ld,
                                      const double *tables, double *sums) {
    for (ptrdiff_t j = 0; j < n; j++) {
        const double *rows[4];
        PLSIM_UNROLLED for (int g = 0; g < 4; g++)
            rows[g] = tables + 1024 * fours * g + (ptrdiff_t)codes[g * ld + j] * 4 * fours;
        PLSIM_UNROLLED for (int f = 0; f < 4 * fours; f += 4) {
            plsim_four sum = plsim_four_at(sums + j * 4 * fours + f);
            PLSIM_UNROLLED for (int g = 0; g < 4; g++)
                plsim_add_four(sum, 1.0, plsim_four_at(rows[g] + f));
            plsim_four_at(sums + j * 4 * fours + f) = sum;
        }
    }
}

/* sum += rows[k] * weights[k] / 256, each rounded down, for a constant count of rows. That is the
 * high half of a product, sixteen at a time. */
PLSIM_INLINE void plsim_add_bytes(int count, ptrdiff_t n, const int16_t *weights,
                                  const int8_t *const *rows, int16_t *sum) {
    const int8_t *a = rows[0], *b = rows[1 % count], *c = rows[2 % count], *d = rows[3 % count];
    const int16_t u = weights[0], v = weights[1 % count], w = weights[2 % count],
                  x = weights[3 % count];
#define PLSIM_HIGH(row, weight) (int16_t)(((int32_t)(int16_t)(row[i] * 256) * weight) >> 16)
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++)
        sum[i] += PLSIM_HIGH(a, u) + (count > 1 ? PLSIM_HIGH(b, v) : 0)
                  + (count > 2 ? PLSIM_HIGH(c, w) : 0) + (count > 3 ? PLSIM_HIGH(d, x) : 0);
#undef PLSIM_HIGH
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

/* Four running moments of each column in a strip, whose width is the constant 1, 4, 8 or 12. */
typedef struct {
    plsim_four wide[3][4];
    double single[4];
} plsim_moments;

PLSIM_INLINE void plsim_clear(plsim_moments *m) {
    const plsim_four zero = {0};
    PLSIM_UNROLLED for (int k = 0; k < 4; k++) {
        m->wide[0][k] = m->wide[1][k] = m->wide[2][k] = zero;
        m->single[k] = 0;
    }
}

/* moments[k] += c[k] * row. */
PLSIM_INLINE void plsim_spread(int width, const double *c, const double *row, plsim_moments *m) {
    PLSIM_UNROLLED for (int k = 0; k < 4; k++) {
        if (width == 1) m->single[k] += c[k] * row[0];
        PLSIM_UNROLLED for (int f = 0; f < width / 4; f++)
            plsim_add_four(m->wide[f][k], c[k], plsim_four_at(row + 4 * f));
    }
}

/* out = base - sum_k c[k] * moments[k]; out may be base. */
PLSIM_INLINE void plsim_subtract(int width, const double *c, const plsim_moments *m,
                                 const double *base, double *out) {
    const double c0 = -c[0], c1 = -c[1], c2 = -c[2], c3 = -c[3];
    if (width == 1)
        out[0] = base[0] + c0 * m->single[0] + c1 * m->single[1] + c2 * m->single[2]
                 + c3 * m->single[3];
    PLSIM_UNROLLED for (int f = 0; f < width / 4; f++) {
        plsim_four rest = plsim_four_at(base + 4 * f);
        plsim_add_four(rest, c0, m->wide[f][0]);
        plsim_add_four(rest, c1, m->wide[f][1]);
        plsim_add_four(rest, c2, m->wide[f][2]);
        plsim_add_four(rest, c3, m->wide[f][3]);
        plsim_four_at(out + 4 * f) = rest;
    }
}

#endif
