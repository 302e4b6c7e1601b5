"""Martingale paths, simulated or by exact recursion. Callers check the input and allocate the output."""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from common.formula cimport Formula
from common.samplers cimport Sampler, is_sound_table, read_sampler
from common.status cimport OK, STOPPED
from common.table cimport Column
from paths.alias cimport AliasRow, alias_slot_bits, fill_alias_rows
from paths.api cimport Kernels, LevelRule, Paths, PerStep, Process, ScaleRule
from paths.lattice cimport Lattice, absorb, convolve
from paths.ties cimport lower_levels
from suprema._kernels.runtime cimport Crew, attach, describe

import numpy as np

cdef const Kernels* kernels
attach("paths", <const void**>&kernels)

ctypedef double (*CompiledRule)(int64_t step, double total, double variance, void* data) noexcept nogil

cdef struct Compiled:
    CompiledRule function
    void* data


cdef int call_compiled(Py_ssize_t step, Py_ssize_t count, const double* total, const double* variance,
                       double* scales, void* data) noexcept nogil:
    cdef Compiled rule = (<Compiled*>data)[0]
    cdef Py_ssize_t k
    for k in range(count):
        scales[k] = rule.function(step, total[k], variance[k], rule.data)
    return OK


cdef int call_python(Py_ssize_t step, Py_ssize_t count, const double* total, const double* variance,
                     double* scales, void* data) noexcept with gil:
    """The rule gets copies, so it may keep or change them."""
    cdef Simulator simulator = <Simulator>data
    cdef const double[::1] result
    cdef Py_ssize_t size = count * sizeof(double)
    try:
        result = simulator.function(step, <bytearray>(<const char*>total)[:size],
                                    <bytearray>(<const char*>variance)[:size])
        memcpy(scales, &result[0], size)
        return OK
    except BaseException as error:
        simulator.crew.fail(error)
        return STOPPED


cdef int call_level_function(Py_ssize_t count, double* variances, void* data) noexcept with gil:
    cdef Simulator simulator = <Simulator>data
    cdef const double[::1] levels
    cdef Py_ssize_t size = count * sizeof(double)
    try:
        levels = simulator.level_function(<bytearray>(<const char*>variances)[:size])
        memcpy(variances, &levels[0], size)
        return OK
    except BaseException as error:
        simulator.crew.fail(error)
        return STOPPED


@cython.final
cdef class Simulator:
    """A law, to which one `scale_by_` call adds its scale, and `watch_` calls a boundary and its side.

    Arrays are float64. Those that may vary by step are 1-D if they do not, and have a row per step if they do.
    """

    cdef Process process
    cdef Compiled compiled
    cdef object function, level_function
    cdef Crew crew
    cdef list held      # whatever `process` points into

    def __cinit__(self, Draw draw, double variance, atoms, shape, table):
        self.held = [table]
        self.process.draw, self.process.variance = draw, variance
        if table is not None:
            self.process.table = read_sampler(table)
        if atoms is not None:
            self.process.atoms, self.process.n_atoms = self.per_step(atoms).data, len(atoms)
        if shape is not None:
            self.process.shape = self.per_step(shape)

    cdef PerStep per_step(self, array) except *:
        cdef Column column = describe(array)
        self.held.append(array)
        return PerStep(<const double*>column.data, column.stride // sizeof(double) if array.ndim > 1 else 0)

    def scale_by_step(self, scales):
        self.process.rule, self.process.scale = FIXED, self.per_step(scales)

    def scale_by_rule(self, Rule rule, settings):
        self.process.rule, self.process.settings = rule, self.per_step(settings).data
        if rule == SWITCHING:
            self.process.n_thresholds = len(settings) // 2

    def scale_by_function(self, function):
        self.function = function
        self.process.rule = CALLBACK
        self.process.callback, self.process.callback_data = <ScaleRule>call_python, <void*>self

    def scale_by_capsule(self, capsule):
        self.held.append(capsule)
        self.compiled.function = <CompiledRule>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
        self.compiled.data = PyCapsule_GetContext(capsule)
        self.process.rule = CALLBACK
        self.process.callback, self.process.callback_data = call_compiled, &self.compiled

    def add_drift(self, drift):
        self.process.drift = self.per_step(drift)

    def watch_side(self, Watch side):
        self.process.side = side

    def watch_function(self, function):
        self.level_function = function
        self.process.level_rule, self.process.level_data = <LevelRule>call_level_function, <void*>self

    def watch_levels(self, levels):
        self.process.boundary = self.per_step(levels)

    def watch_curve(self, formula, double factor, arguments):
        """The level is `formula` of `factor` times the sum of squared scales, and then of `arguments`."""
        self.process.curve = <Formula>PyCapsule_GetPointer(formula, "suprema.formula")
        self.process.curve_factor = factor
        for k, argument in enumerate(arguments, 1):
            self.process.curve_arguments[k] = argument

    def run(self, uint64_t seed, Py_ssize_t first, Py_ssize_t n_steps, double[::1] total not None,
            double[::1] variance not None, double[::1] maximum not None, int64_t[::1] crossed_at not None,
            double[::1] at_crossing, double[:, ::1] history, Crew crew not None):
        cdef Paths paths = Paths(seed, first, total.shape[0], n_steps, &total[0], &variance[0], &maximum[0],
                                 &crossed_at[0], NULL, NULL)
        cdef int status
        if at_crossing is not None:
            paths.at_crossing = &at_crossing[0]
        if history is not None:
            paths.history = &history[0, 0]
        self.crew = crew
        with nogil:
            status = kernels.simulate(&self.process, &paths, &crew.team)
        crew.check(status)


def lattice_crossing(const int64_t[::1] jumps not None, const double[::1] probabilities not None,
                     const int64_t[:] multiples not None, const double[:] levels not None,
                     const double[:] floors not None, const double[:] errors not None, double share,
                     double[:, ::1] scratch not None):
    """Step k adds `multiples[k]` times one of the rising `jumps`, the first of which is 0.

    Returns the mass that rose to `levels` or fell to `floors`, and the mass dropped for being negligible, outside a
    row of `scratch`, or too near a line to tell: after step k, a total t may be off by `errors[k] + share * t`.
    """
    cdef Lattice lattice = Lattice(mass=&scratch[0, 0], lowest=0, size=1, current=&scratch[0, 0], spare=&scratch[1, 0],
                                   capacity=scratch.shape[1], crossed=0, dropped=0)
    cdef Py_ssize_t step
    lattice.mass[0] = 1
    for step in range(levels.shape[0]):
        with nogil:
            convolve(&lattice, &jumps[0], &probabilities[0], jumps.shape[0], multiples[step])
            absorb(&lattice, levels[step], floors[step], errors[step], share)
        if lattice.size == 0:
            break
        PyErr_CheckSignals()
    return lattice.crossed, lattice.dropped


def alias_rows(const double[::1] values not None, const double[::1] probabilities not None):
    table = np.empty((1 << alias_slot_bits(values.shape[0]), 4))
    cdef double[:, ::1] rows = table
    fill_alias_rows(&values[0], &probabilities[0], values.shape[0], <AliasRow*>&rows[0, 0])
    return table


def allow_for_ties(const double[::1] atoms not None, const double[::1] scales not None, double[::1] levels not None):
    lower_levels(&atoms[0], atoms.shape[0], &scales[0], scales.shape[0], &levels[0], levels.shape[0])


def can_be_drawn(table):
    """Whether a martingales.tables.Sampler leads every draw to one of its rows."""
    cdef Sampler sampler = read_sampler(table)
    return is_sound_table(&sampler, len(table.rows))
