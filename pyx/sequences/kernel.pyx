# builds: baseline avx2 skylake
"""Confidence sequences. Start at observe.pxd."""
from common.export cimport export
from sequences.api cimport Kernels
from sequences.observe cimport observe_table, refresh, take, take_table


cdef Kernels kernels = Kernels(take=take, take_table=take_table, refresh=refresh, observe_table=observe_table)
capsule = export(&kernels)
