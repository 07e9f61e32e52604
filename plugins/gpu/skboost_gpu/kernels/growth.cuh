// A tree while it grows, a batch of nodes at a time.
//
// Kernels read the batch's size from here and not from their arguments. So the host can queue a
// batch without knowing what the last one found, and can record its launches once for all trees.
//
// The list of rows has two halves. Splitting a node moves its rows to the same place in the other
// half: the left child's fill it from the front and the right child's from the back. Their order
// varies from run to run, which no sum of integers can tell.
#pragma once
#include "bins.cuh"

// Enough loads in flight to hide their latency, and one atomic operation for them all.
constexpr int ROWS_PER_LANE = 16;
constexpr int ROWS_PER_WARP = ROWS_PER_LANE * WARP;

// skboost.backend.Splits describes these fields.
struct Split {
  double gain, left_gradient, left_hessian;
  int feature, missing_go_to_left, bin, next_bin;
};

struct Segment {
  i64 start, n_rows;
};

// A node has the number that it has in the host's frontier.
struct GrowingNode {
  double sum_gradient, sum_hessian, value, lower, upper;
  i64 key;
  Split split;
  Segment rows;
  int parent, depth;
  // Where its histogram is. NONE if it has none, and is not searched.
  int slot;
};

// The split of one parent. Its children are numbers 2i and 2i + 1 of the batch.
struct Move {
  Cut cut;
  i64 source, target, n_rows;
  // The warp that takes the first of its rows.
  i64 first_warp;
  // The rows moved so far: left in the low 32 bits, right in the high ones.
  u64 n_moved;
  // The child, 0 or 1, whose slot holds the parent's histogram. NONE if that was not kept.
  int heir;
};

// The nodes at hand. The first batch is the root alone.
struct Batch {
  Grids grids;
  // Where the tree's pairs start, among those of all outputs.
  i64 first_pair;
  // The warps that its moves take together.
  i64 n_warps;
  int first_child, n_children, n_builds;
};

struct Growth {
  Batch* batch;
  GrowingNode* nodes;
  Move* moves;
  u32* rows;
  // For each node, `n_words` with a bit for each bin that its categorical split sends left.
  u64* left_bins;
  i64 n_words;
};

__device__ inline i64 warps_to_move(i64 n_rows) {
  return (n_rows + ROWS_PER_WARP - 1) / ROWS_PER_WARP;
}

__device__ inline Segment rows_of_child(const Move* moves, int child) {
  const Move& move = moves[child / 2];
  const i64 n_left = u32(move.n_moved);
  return child % 2 == 0 ? Segment{move.target, n_left}
                        : Segment{move.target + n_left, i64(move.n_moved >> 32)};
}
