// skboost's exp, log, grids and random numbers, operation for operation, for the CPU's bits.
#pragma once
#include "common.cuh"

constexpr double LOG_2 = 0.6931471805599453;
constexpr double LOG_2_HIGH = 0.6931471803691238;
constexpr double LOG_2_LOW = 1.9082149292705877e-10;
constexpr double SMALLEST_NORMAL = 0x1p-1022;

__device__ inline u64 bits_of(double value) { return __double_as_longlong(value); }
__device__ inline double from_bits(u64 bits) { return __longlong_as_double(bits); }
__device__ inline double infinity() { return from_bits(0x7FF0000000000000); }
__device__ inline double not_a_number() { return from_bits(0x7FF8000000000000); }

// Magnitudes order as their bits do, with NaN on top.
__device__ inline u64 magnitude_bits(double value) { return bits_of(value) & 0x7FFFFFFFFFFFFFFF; }

__device__ inline double portable_exp(double x) {
  if (x < -708.0) return 0.0;
  if (x > 709.0) return infinity();
  // Adding this rounds a number to an integer and leaves that integer in the lowest bits.
  const double shifter = 0x1.8p52;
  const double shifted = x * (1 / LOG_2) + shifter, exponent = shifted - shifter;
  const double r = (x - exponent * LOG_2_HIGH) - exponent * LOG_2_LOW;
  const double r2 = r * r, r4 = r2 * r2;
  const double low = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120));
  const double middle = (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880));
  const double high = (1. / 3628800 + r * (1. / 39916800)) + r2 * (1. / 479001600);
  const double series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
  return series * from_bits((bits_of(shifted) + 1023) << 52);
}

__device__ inline double portable_log(double x) {
  if (x < 0) return not_a_number();
  if (x == 0) return -infinity();
  if (!(x < infinity())) return x;
  const bool subnormal = x < SMALLEST_NORMAL;
  const u64 bits = bits_of(subnormal ? x * 0x1p54 : x), bits_of_sqrt_half = 0x3FE6A09E667F3BCD;
  const i64 shift = i64(bits - bits_of_sqrt_half) >> 52;
  const double mantissa = from_bits(bits - (u64(shift) << 52));
  const double exponent = double(shift) - (subnormal ? 54.0 : 0.0);
  const double s = (mantissa - 1.0) / (mantissa + 1.0);
  const double z = s * s, z2 = z * z, z4 = z2 * z2;
  const double low = (2. / 3 + z * (2. / 5)) + z2 * (2. / 7 + z * (2. / 9));
  const double high = (2. / 11 + z * (2. / 13)) + z2 * (2. / 15 + z * (2. / 17));
  const double tail = s * z * (low + z4 * (high + z4 * (2. / 19)));
  return exponent * LOG_2_HIGH + (2.0 * s + (tail + exponent * LOG_2_LOW));
}

// Returns the power of two that puts a finite `largest * count` just below 2^52 steps.
__device__ inline double choose_grid(double largest, double count) {
  if (largest == 0) return 1.0;
  int exponent, more;
  frexp(frexp(largest, &exponent) * count, &more);
  return from_bits(u64(greater(exponent + more - 52, -1022) + 1023) << 52);
}

// Hashes a key and a counter into a new key.
__device__ inline i64 derive_key(i64 key, i64 counter) {
  u64 bits = u64(key) + (u64(counter) + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return (bits ^ (bits >> 31)) >> 1;
}

// Hashes a key and a counter into a number in [0, 1).
__device__ inline double uniform(i64 key, i64 counter) {
  return double(derive_key(key, counter) >> 10) * 0x1p-53;
}
