"""Tests and limits for every pair of columns. Callers check the entries, and give each output a place per pair."""
from common.status cimport DECLINED
from pairs.api cimport Kernels, Pairs, Request
from suprema._kernels.runtime cimport Crew, Source, attach

cdef const Kernels* kernels
attach("pairs", <const void**>&kernels)


def sign_tests(Source table not None, double low, double high, double[::1] difference not None,
               double[::1] pvalues not None, double[::1] disagreements not None, Crew crew not None):
    """False, with the outputs spoiled, if some entry is neither `low` nor `high`. `disagreements` starts at zero."""
    cdef Pairs pairs = Pairs(&table.table, low, high, &difference[0], &pvalues[0])
    cdef double* counts = &disagreements[0]
    cdef int status
    with nogil:
        status = kernels.sign_tests(&pairs, counts, &crew.team)
    if status == DECLINED:
        return False
    crew.check(status)
    return True


def gaffke_tests(Source table not None, double low, double high, bint gaps, double u, double surely_significant,
                 double never_significant, bint refine_all, bint fourth_order, double[::1] difference not None,
                 double[::1] pvalues not None, double[::1] lower not None, double[::1] upper not None,
                 Crew crew not None):
    cdef Pairs pairs = Pairs(&table.table, low, high, &difference[0], &pvalues[0])
    cdef Request request
    cdef int status
    request.gaps, request.u, request.refine_all, request.fourth_order = gaps, u, refine_all, fourth_order
    request.surely_significant, request.never_significant = surely_significant, never_significant
    request.limits[0], request.limits[1] = &lower[0], &upper[0]
    with nogil:
        status = kernels.gaffke_tests(&pairs, &request, &crew.team)
    crew.check(status)
