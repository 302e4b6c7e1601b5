# A kernel's Table, over arrays that stay where they are.
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc

from abi cimport LONG_DOUBLE, Column, Table

# In the order of abi.Dtype. Long double, whose size varies, comes last.
cdef dict DTYPE_CODES = {
    (name[0], int(name[1])): code for code, name in enumerate("f8 f4 b1 i1 u1 i2 u2 i4 u4 i8 u8 f2".split())
}


cdef Column describe(array) except *:
    cdef Py_buffer view
    cdef Column column
    dtype = array.dtype
    column.dtype = DTYPE_CODES.get((dtype.kind, dtype.itemsize), LONG_DOUBLE)
    column.swapped = not dtype.isnative
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    column.data, column.stride = <const char*>view.buf, view.strides[0]
    PyBuffer_Release(&view)
    return column


@cython.final
cdef class Source:
    """A 2-D array, a list of columns, or a canonical CSC matrix, of real or bool dtype."""

    cdef Table table
    cdef object held

    @staticmethod
    def strided(array):
        cdef Source self = Source()
        self.held = array
        self.table.n_rows, self.table.n_columns = array.shape
        self.table.first = describe(array)
        self.table.column_stride = array.strides[1]
        return self

    @staticmethod
    def of_columns(columns):
        cdef Source self = Source()
        cdef Column* described = <Column*>PyMem_Malloc(len(columns) * sizeof(Column))
        if described == NULL:
            raise MemoryError
        self.held = tuple(columns)
        self.table.columns = described
        self.table.n_rows, self.table.n_columns = len(columns[0]), len(columns)
        for j, column in enumerate(columns):
            described[j] = describe(column)
        self.table.first = described[0]
        return self

    @staticmethod
    def sparse(Py_ssize_t n_rows, entries, const Py_ssize_t[::1] indices not None,
               const Py_ssize_t[::1] indptr not None):
        cdef Source self = Source()
        self.held = entries, indices, indptr
        self.table.n_rows, self.table.n_columns = n_rows, indptr.shape[0] - 1
        self.table.first = describe(entries)
        self.table.indptr = &indptr[0]
        self.table.indices = &indices[0] if indices.shape[0] else NULL
        return self

    def __dealloc__(self):
        PyMem_Free(<void*>self.table.columns)


cdef inline const double* optional(const double[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]
