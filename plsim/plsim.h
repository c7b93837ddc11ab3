/* plsim's C API, for C and C++ extension modules. There is nothing to link:
 *
 *     const struct plsim_api *plsim = plsim_import();    // once, holding the GIL
 *     if (plsim == NULL) return NULL;
 *     int status = plsim->fit(...);                      // from any thread, GIL or not
 *
 * Include Python.h first. Matrices are dense and row-major. The caller owns every array; inputs
 * are never changed, no pointer is kept, and outputs must not overlap inputs. */
#ifndef PLSIM_H
#define PLSIM_H

#include <stddef.h>

/* The API only grows: each addition goes at the end of its struct or enum, and raises this number.
 * A module runs with the version that it was built for, and with every later one. */
#define PLSIM_API_VERSION 3
#define PLSIM_CAPSULE_NAME "plsim.cython_api.capsule"

#ifdef __cplusplus
extern "C" {
#endif

/* Statuses. Outputs are valid after PLSIM_OK and PLSIM_NOT_CONVERGED alone. */
enum {
    PLSIM_OK = 0,
    PLSIM_NO_MEMORY = 1,
    PLSIM_STOPPED = 2,
    PLSIM_NOT_CONVERGED = 3,
    PLSIM_NOT_FINITE = 4,
    PLSIM_BAD_ARGUMENT = 5,
    PLSIM_CONSTANT_INPUT = 6,
    PLSIM_NULL_POINTER = 7,
    PLSIM_BAD_SIZE = 8,
    PLSIM_BAD_OPTION = 9,
    PLSIM_BAD_WEIGHTS = 10,
    PLSIM_TOO_FEW_ROWS = 11,
    PLSIM_BAD_RESPONSE = 12
};

enum { PLSIM_SCAD = 0, PLSIM_LASSO = 1, PLSIM_MCP = 2, PLSIM_ELASTIC_NET = 3 };

enum { PLSIM_EBIC = 0, PLSIM_BIC = 1, PLSIM_AIC = 2 };

enum {
    PLSIM_GAUSSIAN = 0,
    PLSIM_BINOMIAL = 1,
    PLSIM_POISSON = 2,
    PLSIM_NEGATIVE_BINOMIAL = 3,
    PLSIM_GAMMA = 4
};

/* Start from default_options. A NULL in place of the options means the defaults. */
struct plsim_options {
    size_t size;                      /* set by default_options; fields beyond it take defaults */
    int penalty;                      /* PLSIM_SCAD */
    int criterion;                    /* PLSIM_EBIC */
    int refit;                        /* 1: refit the selected columns without the penalty */
    double l1_ratio;                  /* 0.5: the lasso's share of the elastic net */
    double lam;                       /* -1: chosen by the criterion */
    double bandwidth;                 /* 0: chosen from the data; else in units of Z alpha */
    double tolerance;                 /* 1e-7: of the path, relative to the size of y */
    ptrdiff_t anchor;                 /* -1: alpha's first non-zero entry is positive */
    const double *start;              /* NULL, or the p entries of the direction to start from */
    const unsigned char *unpenalized; /* NULL, or a flag for each column (those of Z first) */
    const volatile int *stop;         /* NULL, or a flag that another thread may set */
    int family;                       /* PLSIM_GAUSSIAN; the others are on the logit or log scale */
    const double *offset;             /* NULL, or n values that are added to the predictor */
    const double *trials;             /* NULL, or the n numbers of trials of a binomial y */
};

/* An output, which need not be initialised. */
struct plsim_fit_info {
    size_t size;        /* set by fit, which writes nothing beyond it */
    double lam;         /* for standardised y and columns */
    double bandwidth;   /* in units of Z alpha; infinite if p is 0 */
    double link_df;     /* the trace of the smoother */
    double mean_square; /* of the residuals, weighted; for other families, the mean deviance */
    int saturated;      /* the fit selected as many terms as the rows allow */
    double excess;      /* k in a negative binomial's variance, mu + k mu^2 */
};

struct plsim_api {
    int version; /* the first member in every version */

    void (*default_options)(struct plsim_options *options);

    /* A static string; never NULL. */
    const char *(*status_message)(int status);

    /* Local-linear regression of v on u, at the m points `at`; if `at` is NULL, at u, and m must
     * be n. `weights` may be NULL. `level` and `slope` hold m values each. */
    int (*local_linear)(ptrdiff_t n, const double *u, const double *v, const double *weights,
                        double bandwidth, ptrdiff_t m, const double *at, double *level,
                        double *slope);

    /* Minimise |y - X b|^2 / (2 n) + penalty(b) at `count` descending levels. X is n x d and is
     * used as given; `coef` is count x d. Reads penalty, l1_ratio, tolerance, unpenalized, stop. */
    int (*penalized_path)(ptrdiff_t n, ptrdiff_t d, const double *X, const double *y,
                          ptrdiff_t count, const double *lams,
                          const struct plsim_options *options, double *coef);

    /* Regress each of the `count` columns `nodes` (NULL: all d) of the n x d matrix X on the others
     * by the scaled lasso. `residuals` is n x count. `products` holds each residual's product with
     * its column: zero if the others explain that exactly. Reads refit, unpenalized, stop. */
    int (*nodewise_lasso)(ptrdiff_t n, ptrdiff_t d, const double *X, ptrdiff_t count,
                          const ptrdiff_t *nodes, double lam, const struct plsim_options *options,
                          double *residuals, double *products);

    /* Fit g(E y) = eta(Z alpha) + X beta + offset, in the data's own units. Z is n x p and X is
     * n x q; an empty part and its coefficients may be NULL, and so may `weights`, `info` and
     * `residuals` (n values: y, over any trials, less its mean). Reads every option but tolerance. */
    int (*fit)(ptrdiff_t n, ptrdiff_t p, ptrdiff_t q, const double *y, const double *Z,
               const double *X, const double *weights, const struct plsim_options *options,
               double *alpha, double *beta, double *residuals, struct plsim_fit_info *info);
};

#ifdef Py_PYTHON_H
/* Private. The installed functions read each struct's size, which only code that is compiled into
 * the calling module knows. So the module gets a table of its own, whose entries fill it in. */
static inline const struct plsim_api **plsim_installed_(void) {
    static const struct plsim_api *installed;
    return &installed;
}

static inline void plsim_default_options_(struct plsim_options *options) {
    if (options != NULL) options->size = sizeof *options;
    (*plsim_installed_())->default_options(options);
}

static inline int plsim_fit_(ptrdiff_t n, ptrdiff_t p, ptrdiff_t q, const double *y,
                             const double *Z, const double *X, const double *weights,
                             const struct plsim_options *options, double *alpha, double *beta,
                             double *residuals, struct plsim_fit_info *info) {
    if (info != NULL) info->size = sizeof *info;
    return (*plsim_installed_())
        ->fit(n, p, q, y, Z, X, weights, options, alpha, beta, residuals, info);
}

/* The table of functions, valid until the interpreter exits; or NULL with an exception set. */
static inline const struct plsim_api *plsim_import(void) {
    static struct plsim_api table;
    const struct plsim_api *api;
    /* PyCapsule_Import does not import submodules, and hides why an import failed. */
    PyObject *module = PyImport_ImportModule("plsim.cython_api");
    if (module == NULL) return NULL;
    Py_DECREF(module);
    api = (const struct plsim_api *)PyCapsule_Import(PLSIM_CAPSULE_NAME, 0);
    if (api == NULL) return NULL;
    if (api->version < PLSIM_API_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "this module was built for version %d of plsim's C API, but the installed "
                     "plsim has version %d; upgrade plsim, or rebuild the module against it",
                     PLSIM_API_VERSION, api->version);
        return NULL;
    }
    if (*plsim_installed_() == NULL) { /* only once, since other threads may be using the table */
        table = *api;
        table.default_options = plsim_default_options_;
        table.fit = plsim_fit_;
        *plsim_installed_() = api;
    }
    return &table;
}
#endif

#ifdef __cplusplus
}
#endif

#endif
