// Histograms. Each has a Pair for every slot of skboost.backend.Bins.
#include "growth.cuh"

constexpr int HISTOGRAM_THREADS = 1024;
// Clearing and flushing shared memory takes about as long as adding this many rows.
constexpr int FLUSH_ROWS = 1024;

struct Histograms {
  Pair* sums;
  // The length of one.
  i64 size;
  // Under min_child_samples each has a second half, from here on, whose hessians count rows.
  i64 first_count;
};

// One histogram to build from rows.
struct Build {
  int slot;
  // If not NONE, this slot holds the parent's histogram and is to hold the sibling's.
  int parent_slot;
  // Whether the rows are those of the sibling, which has fewer.
  int swapped;
  Segment rows;
  // Its place in the batch's work, which counts rows and FLUSH_ROWS more for each build.
  i64 first_work;
};

// How features share a block's memory.
struct Groups {
  // The features in a group: a power of two up to WARP.
  int width;
  int n_groups;
  // The bins that each has in shared memory, which may be none. Any others are summed in global.
  int n_shared_bins;
};

// Returns the build of one of the batch's nodes. Its slot is NONE if the node needs none.
__device__ inline Build plan_build(const Growth& growth, const GrowingNode* children, int child) {
  const Segment own = rows_of_child(growth.moves, child);
  const int heir = growth.moves[child / 2].heir, sibling = child ^ 1;
  if (heir == NONE) return {children[child].slot, NONE, false, own, 0};
  if (heir == child % 2) return {NONE, NONE, false, own, 0};
  const Segment other = rows_of_child(growth.moves, sibling);
  const bool swapped = other.n_rows < own.n_rows;
  return {children[child].slot, children[sibling].slot, swapped, swapped ? other : own, 0};
}

// After a partition, notes where each node's rows are and lists the builds. For one warp.
extern "C" __global__ void plan_builds(Growth growth, Build* builds) {
  const int n_children = growth.batch->n_children;
  GrowingNode* children = growth.nodes + growth.batch->first_child;
  i64 n_builds = 0, total_work = 0;
  for (int first = 0; first < n_children; first += WARP) {
    const int child = first + lane_index();
    Build build = {NONE};
    if (child < n_children) {
      children[child].rows = rows_of_child(growth.moves, child);
      build = plan_build(growth, children, child);
    }
    const bool is_needed = build.slot != NONE;
    const i64 index = warp_claim(n_builds, is_needed);
    build.first_work = warp_claim(total_work, is_needed ? build.rows.n_rows + FLUSH_ROWS : 0);
    if (is_needed) builds[index] = build;
  }
  if (lane_index() == 0) growth.batch->n_builds = n_builds;
}

extern "C" __global__ void clear_histograms(Growth growth, const Build* builds,
                                            Histograms histograms) {
  const i64 n_sums = growth.batch->n_builds * histograms.size;
  for (i64 index = thread_index(); index < n_sums; index += thread_count()) {
    const Build& build = builds[index / histograms.size];
    histograms.sums[build.slot * histograms.size + index % histograms.size] = {0, 0};
  }
}

// The features that one block sums.
struct Group {
  int first_feature, n_features;
  // n_features, rounded up to a power of two and to a whole word of bins.
  int width;
};

// Calls `add(column, bin, pair)` for each of a group's columns in each of `rows`.
//
// A thread loads one 32-bit word of a row's bins. Threads on neighbouring rows go through their
// words in different orders, so at each step the lanes of a warp are on 32 different columns.
template <class Bin, bool COUNTS, class Add>
__device__ inline void visit_cells(const BinnedTable& table, const Group& group, const u32* rows,
                                   i64 n_rows, const Pair* pairs, Add add) {
  constexpr int BINS_PER_WORD = sizeof(u32) / sizeof(Bin);
  const int words_per_row = group.width / BINS_PER_WORD, rows_per_pass = blockDim.x / words_per_row;
  const int first_column = threadIdx.x % words_per_row * BINS_PER_WORD;
  const u32 own_row = threadIdx.x / words_per_row;
  const Bin* bins = reinterpret_cast<const Bin*>(table.by_row) + group.first_feature + first_column;
  struct Cells {
    Pair pair;
    u32 word;
  };
  const auto row_at = [&](i64 position) { return rows[lesser(position, n_rows - 1)]; };
  const auto read = [&](u32 row) {
    const Pair pair = COUNTS ? Pair{0, pairs[row].hessian > 0} : pairs[row];
    return Cells{pair, *reinterpret_cast<const u32*>(bins + row * table.row_length)};
  };
  // Shared memory leaves room for one block a multiprocessor, too few warps to hide two dependent
  // loads. So cells are loaded one pass ahead, and row numbers two.
  Cells next = read(row_at(own_row));
  u32 row_after = row_at(own_row + rows_per_pass);
#pragma unroll 1
  for (i64 position = own_row; position < n_rows; position += rows_per_pass) {
    const Cells cells = next;
    next = read(row_after);
    row_after = row_at(position + 2 * rows_per_pass);
#pragma unroll
    for (int step = 0; step < BINS_PER_WORD; step++) {
      const int part = (own_row + step) % BINS_PER_WORD;
      add(first_column + part, Bin(cells.word >> part * 8 * sizeof(Bin)), cells.pair);
    }
  }
}

// A 64-bit atomic addition in shared memory is a compare-and-swap loop; two 32-bit ones are native.
// The second is mostly of zero, but a branch around it would make each addition wait for the last.
__device__ inline void add_with_carry(u32* low, u32* high, i64 value) {
  const u32 before = atomicAdd(low, u32(value));
  atomicAdd(high, u32((u64(value) + before) >> 32));
}

extern __shared__ u32 planes[];

__device__ inline void add_in_global_memory(const BinnedTable& table, int feature, int bin,
                                            Pair pair, Pair* histogram) {
  Pair& sum = histogram[table.features[feature].first_slot + bin];
  add_atomically(&sum.gradient, pair.gradient);
  add_atomically(&sum.hessian, pair.hessian);
}

// Sums rows in shared memory and adds the result to `histogram`.
//
// The memory has four planes of shape (n_bins, width): the low and the high words of the gradients,
// then those of the hessians. At a width of 32 each column has a bank to itself, so no two lanes
// conflict, however skewed the bins are.
template <class Bin, bool COUNTS>
__device__ inline void sum_in_shared_memory(const BinnedTable& table, const Group& group,
                                            int n_bins, const u32* rows, i64 n_rows,
                                            const Pair* pairs, Pair* histogram) {
  const int plane = n_bins * group.width;
  for (int word = threadIdx.x; word < 4 * plane; word += blockDim.x) planes[word] = 0;
  __syncthreads();
  visit_cells<Bin, COUNTS>(table, group, rows, n_rows, pairs, [&](int column, int bin, Pair pair) {
    if (sizeof(Bin) > 1 && bin >= n_bins) {
      return add_in_global_memory(table, group.first_feature + column, bin, pair, histogram);
    }
    u32* cell = planes + bin * group.width + column;
    add_with_carry(cell, cell + plane, pair.gradient);
    add_with_carry(cell + 2 * plane, cell + 3 * plane, pair.hessian);
  });
  __syncthreads();
  // Two neighbouring lanes flush one Pair, which then costs one transaction.
  const int is_hessian = threadIdx.x % 2, column = threadIdx.x / 2 % group.width;
  if (column < group.n_features) {
    Pair* sums = histogram + table.features[group.first_feature + column].first_slot;
    const u32* low = planes + 2 * is_hessian * plane + column;
    const int bins_per_pass = blockDim.x / 2 / group.width;
    for (int bin = threadIdx.x / 2 / group.width; bin < n_bins; bin += bins_per_pass) {
      const i64 sum = u64(low[plane + bin * group.width]) << 32 | low[bin * group.width];
      // Bins past the feature's own stay zero, so nothing is added there.
      add_atomically(is_hessian ? &sums[bin].hessian : &sums[bin].gradient, sum);
    }
  }
  __syncthreads();
}

template <class Bin, bool COUNTS>
__device__ inline void sum_in_global_memory(const BinnedTable& table, const Group& group,
                                            const u32* rows, i64 n_rows, const Pair* pairs,
                                            Pair* histogram) {
  visit_cells<Bin, COUNTS>(table, group, rows, n_rows, pairs, [&](int column, int bin, Pair pair) {
    if (column < group.n_features) {
      add_in_global_memory(table, group.first_feature + column, bin, pair, histogram);
    }
  });
}

// Builds all of a batch's histograms. A block takes one group of features and an equal share of the
// work, which may be a part of one node or several whole ones. Blocks have at least 64 threads.
template <class Bin, bool COUNTS>
__device__ inline void build_histograms(const BinnedTable& table, const Growth& growth,
                                        const Groups& groups, const Build* builds,
                                        const Pair* pairs, const Histograms& histograms) {
  const int n_builds = growth.batch->n_builds;
  if (n_builds == 0) return;
  pairs += growth.batch->first_pair;
  // Neighbouring blocks take the same rows, which then come from the L2 cache for all but one.
  Group group = {int(blockIdx.x % groups.n_groups) * groups.width, 0, sizeof(u32) / sizeof(Bin)};
  group.n_features = lesser<i64>(groups.width, table.n_features - group.first_feature);
  while (group.width < group.n_features) group.width *= 2;

  const Build& last = builds[n_builds - 1];
  const i64 total_work = last.first_work + last.rows.n_rows;
  const i64 n_shares = gridDim.x / groups.n_groups;
  const i64 share = greater<i64>((total_work + n_shares - 1) / n_shares, FLUSH_ROWS);
  const i64 begin = blockIdx.x / groups.n_groups * share, end = begin + share;

  int index = find_owner(n_builds, begin, [&](int at) { return builds[at].first_work; });
  for (; index < n_builds && builds[index].first_work < end; index++) {
    const Build& build = builds[index];
    const i64 skipped = greater<i64>(begin - build.first_work, 0);
    const i64 n_rows = lesser(end - build.first_work, build.rows.n_rows) - skipped;
    if (n_rows <= 0) continue;
    const u32* own_rows = growth.rows + build.rows.start + skipped;
    Pair* histogram = histograms.sums + build.slot * histograms.size;
    if (COUNTS) histogram += histograms.first_count;
    // With fewer rows than bins, a flush would take as many global additions as the rows do.
    if (0 < groups.n_shared_bins && groups.n_shared_bins < n_rows) {
      sum_in_shared_memory<Bin, COUNTS>(table, group, groups.n_shared_bins, own_rows, n_rows, pairs,
                                        histogram);
    } else {
      sum_in_global_memory<Bin, COUNTS>(table, group, own_rows, n_rows, pairs, histogram);
    }
  }
}

extern "C" __global__ void __launch_bounds__(HISTOGRAM_THREADS)
    build_histograms_u8(BinnedTable table, Growth growth, Groups groups, const Build* builds,
                        const Pair* pairs, Histograms histograms) {
  build_histograms<u8, false>(table, growth, groups, builds, pairs, histograms);
}

extern "C" __global__ void __launch_bounds__(HISTOGRAM_THREADS)
    build_histograms_u16(BinnedTable table, Growth growth, Groups groups, const Build* builds,
                         const Pair* pairs, Histograms histograms) {
  build_histograms<u16, false>(table, growth, groups, builds, pairs, histograms);
}

extern "C" __global__ void __launch_bounds__(HISTOGRAM_THREADS)
    count_rows_u8(BinnedTable table, Growth growth, Groups groups, const Build* builds,
                  const Pair* pairs, Histograms histograms) {
  build_histograms<u8, true>(table, growth, groups, builds, pairs, histograms);
}

extern "C" __global__ void __launch_bounds__(HISTOGRAM_THREADS)
    count_rows_u16(BinnedTable table, Growth growth, Groups groups, const Build* builds,
                   const Pair* pairs, Histograms histograms) {
  build_histograms<u16, true>(table, growth, groups, builds, pairs, histograms);
}

// Derives each built child's sibling from their parent, and leaves both in their planned slots.
extern "C" __global__ void subtract_histograms(Growth growth, const Build* builds,
                                               Histograms histograms) {
  const i64 n_sums = growth.batch->n_builds * histograms.size;
  for (i64 index = thread_index(); index < n_sums; index += thread_count()) {
    const Build& build = builds[index / histograms.size];
    if (build.parent_slot == NONE) continue;
    Pair* sums = histograms.sums + index % histograms.size;
    Pair& own = sums[build.slot * histograms.size];
    Pair& sibling = sums[build.parent_slot * histograms.size];
    const Pair built = own, rest = sibling - built;
    if (build.swapped) own = rest;
    sibling = build.swapped ? built : rest;
  }
}
