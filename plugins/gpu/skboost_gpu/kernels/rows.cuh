// Where the rows of a batch's nodes are.
//
// The list of rows has two halves. Splitting a node moves its rows to the same place in the other
// half: the left child's fill it from the front and the right child's from the back. Their order
// varies from run to run, which no sum of integers can tell.
#pragma once
#include "bins.cuh"

// The split of one parent. Its children are numbers 2i and 2i + 1 of the batch.
struct Move {
  Cut cut;
  i64 source, target, n_rows;
  // The warp that takes the first of its rows.
  i64 first_warp;
  // The rows moved so far: left in the low 32 bits, right in the high ones.
  u64 n_moved;
};

struct Segment {
  i64 start, n_rows;
};

__device__ inline Segment rows_of_child(const Move* moves, int child) {
  const Move& move = moves[child / 2];
  const i64 n_left = u32(move.n_moved);
  return child % 2 == 0 ? Segment{move.target, n_left}
                        : Segment{move.target + n_left, i64(move.n_moved >> 32)};
}
