from libc.stdint cimport int8_t, int16_t, uint8_t

cdef extern from "simd.h" nogil:
    # The return type of a private function that is compiled once for each instruction set.
    ctypedef void cloned "PLSIM_CLONED void"
    # That of one which is always inlined, so that a constant argument shapes its loops.
    ctypedef void inlined "PLSIM_INLINED void"
    ctypedef struct Moments "plsim_moments":
        pass
    enum: HAS_WIDE_VECTORS "PLSIM_HAS_WIDE_VECTORS"

    void prefetch "plsim_prefetch"(const void* address)
    double dot "plsim_dot"(Py_ssize_t n, const double* x, const double* y)
    void axpy "plsim_axpy"(Py_ssize_t n, double a, const double* x, double* y)
    void scale "plsim_scale"(Py_ssize_t n, double a, double* x)
    void add_panel "plsim_add_panel"(
        int count, Py_ssize_t n, const double* c, Py_ssize_t down, Py_ssize_t across,
        const double* rows, Py_ssize_t ld, double* out, Py_ssize_t ldo)
    void cross4x8 "plsim_cross4x8"(
        Py_ssize_t n, const double* a, const double* b, Py_ssize_t ld, Py_ssize_t ahead,
        double* out, Py_ssize_t ldo)
    void add_fours "plsim_add_fours"(int fours, const double* a, const double* b, double* out)
    void add_looked_up "plsim_add_looked_up"(
        int fours, Py_ssize_t n, const uint8_t* codes, Py_ssize_t ld, const double* tables,
        double* sums)
    void add_bytes "plsim_add_bytes"(
        int count, Py_ssize_t n, const int16_t* weights, const int8_t** rows, int16_t* sum)
    bint any_size_above "plsim_any_size_above"(Py_ssize_t n, const int16_t* x, int16_t level)
    float single_dot "plsim_single_dot"(Py_ssize_t n, const float* x, const float* y)
    bint any_square_above "plsim_any_square_above"(
        Py_ssize_t n, const double* x, double level, const double* limit)
    void copy_and_add "plsim_copy_and_add"(
        Py_ssize_t n, double a, const double* row, double* copy, double* sum)
    void subtract_line "plsim_subtract_line"(
        Py_ssize_t n, const double* base, double t, const double* left, const double* right,
        double* row)
    void clear "plsim_clear"(Moments* moments)
    void spread "plsim_spread"(int width, const double* c, const double* row, Moments* moments)
    void subtract "plsim_subtract"(
        int width, const double* c, const Moments* moments, const double* base, double* out)
