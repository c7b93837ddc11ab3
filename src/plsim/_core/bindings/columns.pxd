from plsim._core.columns.view cimport Columns

cdef Columns read_columns(const double[:, ::1] dense, compact) except *
