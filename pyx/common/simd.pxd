# Cython sees each vector as a scalar of its lane type, so operators pass straight through to C.
# A cast between vector types keeps the bits.
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint32_t, uint64_t


cdef extern from "common/simd.h" nogil:
    enum:
        VECTOR, LANES64, LANES32, LANES16, ALL_LANES, COUNTS_BITS, CACHE_LINE

    ctypedef double f64v
    ctypedef float f32v
    ctypedef uint64_t u64v
    ctypedef uint32_t u32v
    ctypedef int32_t i32v
    ctypedef int16_t i16v
    ctypedef int8_t i8v
    ctypedef int8_t i8x16
    ctypedef long long int128

    const uint64_t ABOVE_LOWEST_BITS
    const double* COUNTING
    const uint64_t* LANE_INDEX

    void prefetch(const void*)
    void prefetch_far(const void*)
    char* aligned64(void*)
    f64v splat_f64(double)
    f32v splat_f32(float)
    u64v splat_u64(uint64_t)
    u32v splat_u32(uint32_t)
    double first_lane(f64v)
    f64v abs_f64(f64v)
    f32v int_to_f32(u32v)
    f64v zip_low_f64(f64v, f64v)
    f64v zip_high_f64(f64v, f64v)
    i8x16 zip_low_i8(i8x16, i8x16)
    i8x16 zip_high_i8(i8x16, i8x16)
    i16v splat_i16(int16_t)
    i16v bytes_to_i16(const int8_t*)
    f64v max_f64(f64v, f64v)
    f64v min_f64(f64v, f64v)
    f32v max_f32(f32v, f32v)
    unsigned top_bits(u64v)
    u64v from_top_bits(unsigned)
    float largest_f32(f32v)
    double largest_f64(f64v)
    unsigned at_least_f64(f64v, f64v)
    unsigned at_least_f32(f32v, f32v)
    f64v i16_to_f64(const int16_t*)
    int lowest_bit(uint64_t)
    f64v where_less(f64v a, f64v b, f64v yes, f64v no)
    f64v where_equal(f64v a, f64v b, f64v yes, f64v no)
    u64v max_bytes(u64v, u64v)
    u64v bytes_at_least(u64v, u64v)
    f64v sqrt_f64(f64v)
    f64v rough_fma_f64(f64v c, f64v a, f64v b)
    f32v rough_fma_f32(f32v c, f32v a, f32v b)
    i32v add_pair_products(i32v, i16v, i16v)
    u64v count_bits(u64v)
    u64v total_counts(u64v)
    void add_sums_i32(double* out, const i32v*, int count)
    double sum_eight(const f64v*)
    int64_t sum_u64(u64v)
    double sum_f64(f64v)
    int bit_count(uint64_t)
    u64v min_bytes(u64v, u64v)
    i8v bytes_from_bits(uint64_t, int part)
    u64v each_byte(uint64_t)
    u64v add_bytes(u64v, u64v)
    f64v f32_to_f64(const float*)
    uint64_t swap_bytes(uint64_t)
    f32v f16_to_f32(const void*)
    u64v sum_bytes(u64v)
    void load_rows(const double* rows, const uint64_t* places, f64v* out)
