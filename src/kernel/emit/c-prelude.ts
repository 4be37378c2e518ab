/** The types that generated C uses, and the few operations that the compilers' vector extensions cannot express. */
import type { CpuTarget } from '../ir.ts';

function types(bytes: number): string {
  const vector = (lane: string, name: string, size: number): string =>
    `typedef ${lane} ${name} __attribute__((vector_size(${size}), aligned(4), may_alias));`;
  return `#include <stdint.h>
typedef double f64 __attribute__((may_alias));
typedef uint32_t u32 __attribute__((may_alias));
typedef uint64_t u64 __attribute__((may_alias));
${vector('double', 'f64_vector', bytes)}
${vector('uint32_t', 'u32_vector', bytes)}
${vector('uint64_t', 'u64_vector', bytes)}
${vector('uint32_t', 'u32_half', bytes / 2)}
#define INLINE static inline __attribute__((always_inline))
#if defined(_WIN32)
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif
#if defined(__clang__)
#define shuffle_f64 __builtin_shufflevector
#define shuffle_u32 __builtin_shufflevector
#define permute_u32(a, picks) __builtin_shufflevector(a, (picks) & ${bytes / 4 - 1}u)
#else
#define shuffle_f64(a, b, ...) __builtin_shuffle(a, b, (u64_vector){__VA_ARGS__})
#define shuffle_u32(a, b, ...) __builtin_shuffle(a, b, (u32_vector){__VA_ARGS__})
#define permute_u32 __builtin_shuffle
#endif
#define fma_scalar __builtin_fma
INLINE u32 min_scalar(u32 a, u32 b) { return a < b ? a : b; }
INLINE u32 mul_high_scalar(u32 a, u32 b) { return (u64)a * b >> 32; }
INLINE u64 mul_narrow_scalar(u64 a, u64 b) { return a * b; }
`;
}

function x86(bytes: number): string {
  const prefix = `_mm${bytes === 16 ? '' : 8 * bytes}`;
  const integers = `__m${8 * bytes}i`;
  return `#include <immintrin.h>
#define fma_vector ${prefix}_fmadd_pd
#define min_vector(a, b) ((u32_vector)${prefix}_min_epu32((${integers})(a), (${integers})(b)))
#define mul_narrow_vector(a, b) ((u64_vector)${prefix}_mul_epu32((${integers})(a), (${integers})(b)))
#define mul_first mul_narrow_vector
${evenAndOdd(bytes)}`;
}

/** Wide products of the even lanes come first, and those of the odd lanes second. */
function evenAndOdd(bytes: number): string {
  const lanes = bytes / 4;
  const picks = (half: number): string =>
    Array.from({ length: lanes }, (_, lane) => (lane & 1 ? lanes + lane - 1 : lane) + half).join(', ');
  return `#define mul_second(a, b) mul_first((u64_vector)(a) >> 32, (u64_vector)(b) >> 32)
#define lows(a, b) shuffle_u32((u32_vector)(a), (u32_vector)(b), ${picks(0)})
#define highs(a, b) shuffle_u32((u32_vector)(a), (u32_vector)(b), ${picks(1)})`;
}

const NEON = `#include <arm_neon.h>
#define fma_vector(a, b, c) ((f64_vector)vfmaq_f64((float64x2_t)(c), (float64x2_t)(a), (float64x2_t)(b)))
#define min_vector(a, b) ((u32_vector)vminq_u32((uint32x4_t)(a), (uint32x4_t)(b)))
#define mul_first(a, b) ((u64_vector)vmull_u32(vget_low_u32((uint32x4_t)(a)), vget_low_u32((uint32x4_t)(b))))
#define mul_second(a, b) ((u64_vector)vmull_high_u32((uint32x4_t)(a), (uint32x4_t)(b)))
#define lows(a, b) ((u32_vector)vuzp1q_u32((uint32x4_t)(a), (uint32x4_t)(b)))
#define highs(a, b) ((u32_vector)vuzp2q_u32((uint32x4_t)(a), (uint32x4_t)(b)))`;

const PORTABLE = `#define mul_first(a, b) (((u64_vector)(a) & 0xffffffffu) * ((u64_vector)(b) & 0xffffffffu))
INLINE u32_vector min_vector(u32_vector a, u32_vector b) {
  for (unsigned i = 0; i < sizeof a / 4; i++) a[i] = min_scalar(a[i], b[i]);
  return a;
}`;

export function prelude({ vectorBytes }: CpuTarget): string {
  return `${types(vectorBytes)}#if defined(__AVX2__) && defined(__FMA__)
${x86(vectorBytes)}
#elif defined(__aarch64__)
${NEON}
#else
${PORTABLE}
${evenAndOdd(vectorBytes)}
#endif
INLINE u32_vector mul_high_vector(u32_vector a, u32_vector b) { return highs(mul_first(a, b), mul_second(a, b)); }
`;
}
