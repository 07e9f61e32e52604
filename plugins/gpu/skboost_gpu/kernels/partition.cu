// Sending rows down the tree.
#include "growth.cuh"

// Moves this warp's share of a node's rows, from its row `first` on. The row `row_at(position)` goes
// left if `is_left(key_of(row))`. These are separate steps so that no branch comes between loads.
template <class RowAt, class KeyOf, class IsLeft>
__device__ inline void move_rows(Move* move, i64 first, u32* rows, RowAt row_at, KeyOf key_of,
                                 IsLeft is_left) {
  const i64 n_rows = move->n_rows, target = move->target;
  const int count = lesser<i64>(n_rows - first, ROWS_PER_WARP);
  u32 held[ROWS_PER_LANE], keys[ROWS_PER_LANE], votes[ROWS_PER_LANE], n_left = 0;
#pragma unroll
  for (int step = 0; step < ROWS_PER_LANE; step++) {
    held[step] = row_at(first + lesser(step * WARP + lane_index(), count - 1));
  }
#pragma unroll
  for (int step = 0; step < ROWS_PER_LANE; step++) keys[step] = key_of(held[step]);
#pragma unroll
  for (int step = 0; step < ROWS_PER_LANE; step++) {
    const bool exists = step * WARP + lane_index() < count;
    votes[step] = __ballot_sync(ALL_LANES, exists && is_left(keys[step]));
    n_left += __popc(votes[step]);
  }

  u64 n_moved = 0;
  if (lane_index() == 0) n_moved = atomicAdd(&move->n_moved, u64(count - n_left) << 32 | n_left);
  n_moved = __shfl_sync(ALL_LANES, n_moved, 0);
  i64 left = target + u32(n_moved);
  i64 right = target + n_rows - i64(n_moved >> 32) - (count - n_left);
#pragma unroll
  for (int step = 0; step < ROWS_PER_LANE; step++) {
    if (step * WARP + lane_index() < count) {
      const bool to_left = votes[step] >> lane_index() & 1;
      rows[to_left ? left + votes_before(votes[step]) : right + votes_before(~votes[step])] =
          held[step];
    }
    left += __popc(votes[step]);
    right += __popc(~votes[step]);
  }
}

// Lists the root's rows. The whole table's right child has those that a sample or a fold left out.
extern "C" __global__ void list_root_rows(Growth growth, const Pair* pairs) {
  pairs += growth.batch->first_pair;
  const i64 n_warps = growth.batch->n_warps;
  for (i64 warp = warp_index(); warp < n_warps; warp += warp_count()) {
    move_rows(
        growth.moves, warp * ROWS_PER_WARP, growth.rows, [](i64 position) { return u32(position); },
        [&](u32 row) { return pairs[row].hessian > 0; }, [](bool sampled) { return sampled; });
  }
}

// Splits all the parents of a batch.
extern "C" __global__ void partition_rows(BinnedTable table, Growth growth) {
  const Batch batch = *growth.batch;
  const auto first_warp_of = [&](int at) { return growth.moves[at].first_warp; };
  for (i64 warp = warp_index(); warp < batch.n_warps; warp += warp_count()) {
    Move* move = growth.moves + find_owner(batch.n_children / 2, warp, first_warp_of);
    const Cut cut = move->cut;
    const u32* source = growth.rows + move->source;
    move_rows(
        move, (warp - move->first_warp) * ROWS_PER_WARP, growth.rows,
        [&](i64 position) { return source[position]; },
        [&](u32 row) { return read_bin(table, row, cut.feature); },
        [&](int bin) { return goes_left(cut, growth.left_bins, bin); });
  }
}

// A node of a finished tree.
struct Route {
  Cut cut;
  // NONE in a leaf. The right child follows the left.
  int left;
  // The node's place in Tree.nodes.
  int position;
  double value;
};

// Walking the tree covers the unsampled rows too, and spares the last level its partition.
__device__ inline const Route& find_leaf(const BinnedTable& table, const Route* routes,
                                         const u64* left_bins, i64 row) {
  const Route* route = routes;
  while (route->left != NONE) {
    const int bin = read_bin(table, row, route->cut.feature);
    route = routes + route->left + !goes_left(route->cut, left_bins, bin);
  }
  return *route;
}

extern "C" __global__ void find_leaves(BinnedTable table, const Route* routes, const u64* left_bins,
                                       int* leaves) {
  for (i64 row = thread_index(); row < table.n_rows; row += thread_count()) {
    leaves[row] = find_leaf(table, routes, left_bins, row).position;
  }
}

extern "C" __global__ void add_leaf_values(BinnedTable table, const Route* routes,
                                           const u64* left_bins, double* margins) {
  for (i64 row = thread_index(); row < table.n_rows; row += thread_count()) {
    margins[row] += find_leaf(table, routes, left_bins, row).value;
  }
}
