// Types, and what the threads of a warp do together.
//
// Grids and blocks have one dimension, and blocks are whole warps. source.py reads the kernels'
// signatures, structs and integer constants from these files, so Python has no copy of them.
#pragma once

// NVRTC has no <stdint.h>.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

constexpr int WARP = 32;
constexpr int NONE = -1;
constexpr u32 ALL_LANES = 0xffffffffu;

// A gradient and a hessian, or sums of them, in steps of their grids.
struct __align__(16) Pair {
  i64 gradient, hessian;
};

struct Grids {
  double gradient, hessian;
};

__device__ inline Pair operator+(Pair a, Pair b) {
  return {a.gradient + b.gradient, a.hessian + b.hessian};
}

__device__ inline Pair operator-(Pair a, Pair b) {
  return {a.gradient - b.gradient, a.hessian - b.hessian};
}

__device__ inline i64 thread_index() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline i64 thread_count() { return i64(gridDim.x) * blockDim.x; }
__device__ inline i64 warp_index() { return thread_index() / WARP; }
__device__ inline i64 warp_count() { return thread_count() / WARP; }
__device__ inline int lane_index() { return threadIdx.x % WARP; }

template <class T> __device__ inline T lesser(T a, T b) { return b < a ? b : a; }
template <class T> __device__ inline T greater(T a, T b) { return b > a ? b : a; }

// CUDA adds only unsigned 64-bit integers atomically, which is the same in two's complement.
__device__ inline void add_atomically(i64* sum, i64 value) {
  if (value != 0) atomicAdd(reinterpret_cast<u64*>(sum), u64(value));
}

// Returns the sum of `value` over this lane and those before it.
__device__ inline i64 warp_running_sum(i64 value) {
  for (int distance = 1; distance < WARP; distance *= 2) {
    const i64 earlier = __shfl_up_sync(ALL_LANES, value, distance);
    if (lane_index() >= distance) value += earlier;
  }
  return value;
}

// Gives each lane in turn the next `count` items of a list that has `total` so far, and returns
// where its own start. All lanes hold the same `total`, before and after.
__device__ inline i64 warp_claim(i64& total, i64 count) {
  const i64 end = total + warp_running_sum(count);
  total = __shfl_sync(ALL_LANES, end, WARP - 1);
  return end - count;
}

__device__ inline u64 warp_max(u64 value) {
  for (int distance = WARP / 2; distance > 0; distance /= 2) {
    value = greater(value, __shfl_xor_sync(ALL_LANES, value, distance));
  }
  return value;
}

// Adds every lane's value to a sum in global memory, with one atomic operation.
__device__ inline void warp_add_to(i64* sum, i64 value) {
  value = warp_running_sum(value);
  if (lane_index() == WARP - 1) add_atomically(sum, value);
}

// Raises a maximum in global memory to the greatest of the lanes' values.
__device__ inline void warp_raise(u64* maximum, u64 value) {
  value = warp_max(value);
  if (lane_index() == 0) atomicMax(maximum, value);
}

// Counts the lanes before this one whose bit is set in `votes`.
__device__ inline int votes_before(u32 votes) {
  return __popc(votes & ((1u << lane_index()) - 1));
}

// Returns the last of `count` items whose ascending `start(index)` is at most `position`.
template <class Start> __device__ inline int find_owner(int count, i64 position, Start start) {
  int low = 0, high = count - 1;
  while (low < high) {
    const int middle = (low + high + 1) / 2;
    if (start(middle) <= position) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}
