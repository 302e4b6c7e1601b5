/* What the processor offers, and the two atomic operations that threads share. */
#ifndef SUPREMA_CPU_H
#define SUPREMA_CPU_H

/* The compiler's probe reads cpuid, and xgetbv for the operating system's support. */
#if defined(__x86_64__)
#define cpu_has(feature) __builtin_cpu_supports(feature)
#else
#define cpu_has(feature) 0
#endif
#define cpu_has_avx2() (cpu_has("avx2") && cpu_has("fma") && cpu_has("bmi2") && cpu_has("popcnt"))
#define cpu_has_avx512() \
    (cpu_has_avx2() && cpu_has("avx512f") && cpu_has("avx512bw") && cpu_has("avx512dq") && cpu_has("avx512vl"))

#define atomic_add(place, amount) __atomic_fetch_add(place, amount, __ATOMIC_RELAXED)
#define atomic_set(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)
#define atomic_get(place) __atomic_load_n(place, __ATOMIC_RELAXED)

#endif
