// Runs CUDA kernels on one CPU thread: a fiber for each CUDA thread, and one block at a time.
//
// It covers what the plugin's kernels use: one-dimensional launches of whole warps, dynamic shared
// memory, and collectives of all 32 lanes. It is not reentrant.
#pragma once
#include <math.h>
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __device__
#define __shared__
#define __launch_bounds__(threads)
#define __align__(bytes) alignas(bytes)

// Marks code that must run through, in the build that preempts threads at loads and stores.
#define UNINTERRUPTED __attribute__((no_sanitize("thread")))

struct Index {
  unsigned x;
};
static Index threadIdx, blockIdx, blockDim, gridDim;

// The kernels' one `extern __shared__` array, as large as that of an H100.
alignas(16) unsigned planes[227 * 1024 / sizeof(unsigned)];

namespace emulator {

constexpr int LANES = 32, MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 64 * 1024;

#ifdef __x86_64__
// swapcontext makes a system call for the signal mask, which would be most of a test's time.
struct Context {
  void* stack_pointer;
};

extern "C" void switch_context(Context* from, Context* to);
asm(R"(
  .pushsection .text
  .globl switch_context
  .hidden switch_context
switch_context:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

UNINTERRUPTED static void make_context(Context& context, char* stack, size_t n_bytes,
                                       void (*entry)()) {
  // Six registers, the address to return to, and a slot that aligns the stack as a call would.
  void** frame = reinterpret_cast<void**>(stack + n_bytes) - 8;
  frame[6] = reinterpret_cast<void*>(entry);
  frame[7] = nullptr;
  context.stack_pointer = frame;
}
#else
using Context = ucontext_t;
#define switch_context swapcontext

UNINTERRUPTED static void make_context(Context& context, char* stack, size_t n_bytes,
                                       void (*entry)()) {
  getcontext(&context);
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = n_bytes;
  makecontext(&context, entry, 0);
}
#endif

enum State { READY, AT_BARRIER, IN_COLLECTIVE, DONE };

struct Thread {
  Context context;
  char* stack;
  State state;
  // The line of the source at which it waits.
  int line;
  // In a collective: what it offers, the lane that it reads, what it gets, and every lane's vote.
  uint64_t offered, received;
  int source_lane;
  unsigned votes;
};

static Thread threads[MAX_THREADS], *current;
static Context scheduler;
static void (*run_kernel)(void**);
static void** arguments;
static const char* error;
// The order of blocks, warps and lanes: 0 is ascending, 1 descending, and any other shuffled.
static unsigned seed;
static uint64_t random_state;

UNINTERRUPTED static unsigned draw() {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return random_state >> 33;
}

UNINTERRUPTED static void arrange(unsigned* order, unsigned count) {
  for (unsigned index = 0; index < count; index++) {
    order[index] = seed == 1 ? count - 1 - index : index;
    if (seed > 1) {
      const unsigned other = draw() % (index + 1);
      order[index] = order[other];
      order[other] = index;
    }
  }
}

UNINTERRUPTED static void suspend(State state, int line) {
  current->state = state;
  current->line = line;
  switch_context(&current->context, &scheduler);
}

UNINTERRUPTED static void start_thread() {
  run_kernel(arguments);
  suspend(DONE, 0);
}

// Waits for the warp, and returns the value that `source_lane` offered, if there is such a lane.
template <class T> UNINTERRUPTED T exchange(unsigned mask, T value, int source_lane, int line) {
  if (mask != ~0u) error = "a collective names only some lanes";
  current->offered = 0;
  memcpy(&current->offered, &value, sizeof value);
  const bool exists = 0 <= source_lane && source_lane < LANES;
  current->source_lane = exists ? source_lane : threadIdx.x % LANES;
  suspend(IN_COLLECTIVE, line);
  memcpy(&value, &current->received, sizeof value);
  return value;
}

UNINTERRUPTED static unsigned vote(unsigned mask, bool predicate, int line) {
  exchange<int>(mask, predicate, 0, line);
  return current->votes;
}

// Runs a warp as far ahead of the others as it legally can: to a barrier or to its end.
UNINTERRUPTED static void run_warp(Thread* warp) {
  unsigned order[LANES];
  while (!error) {
    arrange(order, LANES);
    int n_ready = 0, n_in_collective = 0;
    for (unsigned lane : order) {
      if (warp[lane].state == READY) {
        current = warp + lane;
        threadIdx.x = current - threads;
        switch_context(&scheduler, &current->context);
        current = nullptr;
      }
      n_ready += warp[lane].state == READY;
      n_in_collective += warp[lane].state == IN_COLLECTIVE;
    }
    // Preempted lanes let the other warps have a turn.
    if (n_ready > 0 || n_in_collective == 0) return;
    unsigned votes = 0;
    for (int lane = 0; lane < LANES; lane++) {
      if (warp[lane].state != IN_COLLECTIVE || warp[lane].line != warp->line) {
        error = "the lanes of a warp diverge at a collective";
      }
      votes |= unsigned(warp[lane].offered != 0) << lane;
    }
    for (int lane = 0; lane < LANES; lane++) {
      warp[lane].received = warp[warp[lane].source_lane].offered;
      warp[lane].votes = votes;
      warp[lane].state = READY;
    }
  }
}

UNINTERRUPTED static void run_block() {
  const unsigned n_threads = blockDim.x;
  for (Thread* thread = threads; thread < threads + n_threads; thread++) {
    if (!thread->stack) {
      // The lower half stays inaccessible, so an overflow faults.
      void* region = mmap(nullptr, 2 * STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      thread->stack = static_cast<char*>(region) + STACK_BYTES;
      mprotect(thread->stack, STACK_BYTES, PROT_READ | PROT_WRITE);
    }
    thread->state = READY;
    // Staggered, or the tops of all the stacks would compete for one set of the cache.
    const size_t n_bytes = STACK_BYTES - (thread - threads) % 64 * 320;
    make_context(thread->context, thread->stack, n_bytes, start_thread);
  }
  unsigned order[MAX_THREADS / LANES];
  while (!error) {
    arrange(order, n_threads / LANES);
    for (unsigned index = 0; index < n_threads / LANES; index++) {
      run_warp(threads + LANES * order[index]);
    }
    unsigned n_in_state[DONE + 1] = {};
    for (unsigned index = 0; index < n_threads; index++) n_in_state[threads[index].state]++;
    if (n_in_state[DONE] == n_threads) return;
    if (n_in_state[READY] > 0) continue;
    for (unsigned index = 0; index < n_threads; index++) {
      if (threads[index].state != AT_BARRIER || threads[index].line != threads->line) {
        error = "the threads of a block diverge at a barrier";
      }
      threads[index].state = READY;
    }
  }
}

struct Launch {
  unsigned n_blocks, n_threads, shared_bytes, seed;
};

// Returns null, or what went wrong.
UNINTERRUPTED static const char* launch(void (*kernel)(void**), void** values, Launch launch) {
  if (launch.n_threads % LANES || launch.n_threads > MAX_THREADS) return "bad size of block";
  if (launch.shared_bytes > sizeof planes) return "too much shared memory";
  gridDim.x = launch.n_blocks;
  blockDim.x = launch.n_threads;
  run_kernel = kernel;
  arguments = values;
  error = nullptr;
  random_state = seed = launch.seed;
  char* shared = reinterpret_cast<char*>(planes);
  ASAN_POISON_MEMORY_REGION(shared + launch.shared_bytes, sizeof planes - launch.shared_bytes);
  unsigned* order = new unsigned[launch.n_blocks]();
  arrange(order, launch.n_blocks);
  for (unsigned index = 0; index < launch.n_blocks && !error; index++) {
    blockIdx.x = order[index];
    memset(shared, 0xA5, launch.shared_bytes);
    run_block();
  }
  delete[] order;
  ASAN_UNPOISON_MEMORY_REGION(shared, sizeof planes);
  return error;
}

template <class... Parameters, size_t... INDICES>
void call(void (*kernel)(Parameters...), void** values, std::index_sequence<INDICES...>) {
  kernel(*static_cast<Parameters*>(values[INDICES])...);
}

template <class... Parameters> void call(void (*kernel)(Parameters...), void** values) {
  call(kernel, values, std::index_sequence_for<Parameters...>{});
}

UNINTERRUPTED inline void maybe_preempt() {
#ifdef __SANITIZE_THREAD__
  if (current && draw() % 16 == 0) suspend(READY, 0);
#endif
}

}  // namespace emulator

#ifdef __SANITIZE_THREAD__
// Compiled with -fsanitize=thread but linked without its library, the kernels call these at every
// load and store. Switching threads there breaks an update that should have been atomic.
#define PREEMPT_AT(name) \
  extern "C" UNINTERRUPTED void __tsan_read##name(void*) { emulator::maybe_preempt(); } \
  extern "C" UNINTERRUPTED void __tsan_write##name(void*) { emulator::maybe_preempt(); }
PREEMPT_AT(1) PREEMPT_AT(2) PREEMPT_AT(4) PREEMPT_AT(8) PREEMPT_AT(16) PREEMPT_AT(_range)
extern "C" UNINTERRUPTED void __tsan_init() {}
#endif

#define EXPORT_KERNEL(name)                                                              \
  extern "C" const char* launch_##name(void** values, const emulator::Launch* launch) {  \
    return emulator::launch([](void** each) { emulator::call(name, each); }, values, *launch); \
  }

#define __syncthreads() emulator::suspend(emulator::AT_BARRIER, __LINE__)
#define __syncwarp() emulator::vote(~0u, false, __LINE__)
#define __ballot_sync(mask, predicate) emulator::vote(mask, predicate, __LINE__)
#define __shfl_sync(mask, value, lane) emulator::exchange(mask, value, (lane) & 31, __LINE__)
#define __shfl_up_sync(mask, value, distance) \
  emulator::exchange(mask, value, int(threadIdx.x % 32) - (distance), __LINE__)
#define __shfl_xor_sync(mask, value, bits) \
  emulator::exchange(mask, value, threadIdx.x % 32 ^ (bits), __LINE__)

// As in CUDA, none takes a signed 64-bit integer.
#define ATOMIC(name, T, result)                      \
  UNINTERRUPTED inline T name(T* address, T value) { \
    emulator::maybe_preempt();                       \
    const T old = *address;                          \
    *address = result;                               \
    return old;                                      \
  }
ATOMIC(atomicAdd, unsigned, old + value)
ATOMIC(atomicAdd, unsigned long long, old + value)
ATOMIC(atomicOr, unsigned long long, old | value)
ATOMIC(atomicMax, unsigned long long, old > value ? old : value)

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline long long __double2ll_rn(double value) { return llrint(value); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
