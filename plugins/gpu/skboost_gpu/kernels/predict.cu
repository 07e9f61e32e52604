// Prediction on a table that is on the device.
#include "links.cuh"
#include "table.cuh"

// A node of a forest, in one 32-byte sector. Children count from the forest's first node.
struct __align__(16) Node {
  // The threshold, or in a leaf the value.
  double number;
  int feature, left, right, missing_go_to_left, category_start, category_words;
};

struct Forest {
  const Node* nodes;
  const int* roots;
  const u64* category_bits;
  int n_outputs;
};

__device__ inline bool goes_left(const Node& node, const u64* category_bits, double x) {
  if (x != x) return node.missing_go_to_left;
  if (node.category_words == 0) return x <= node.number;
  if (!(0 <= x && x < 64.0 * node.category_words)) return false;
  const int code = x;
  return category_bits[node.category_start + code / 64] >> code % 64 & 1;
}

__device__ inline double walk(const Forest& forest, int tree, const Table& table, i64 row) {
  Node node = forest.nodes[forest.roots[tree]];
  while (node.feature != NONE) {
    const double x = read_value(table, row, node.feature);
    node = forest.nodes[goes_left(node, forest.category_bits, x) ? node.left : node.right];
  }
  return node.number;
}

// Adds each row's leaves in some rounds to its initial margins, in the order of the trees.
// `initial` has a row for each row of the table, or one for all. A warp walks one tree at a time.
extern "C" __global__ void predict_margins(Table table, Forest forest, int first_round,
                                           int n_rounds, const double* initial, i64 initial_stride,
                                           double* margins) {
  for (i64 row = thread_index(); row < table.n_rows; row += thread_count()) {
    for (int output = 0; output < forest.n_outputs; output++) {
      double margin = initial[row * initial_stride + output];
      for (int round = first_round; round < first_round + n_rounds; round++) {
        margin += walk(forest, round * forest.n_outputs + output, table, row);
      }
      margins[row * forest.n_outputs + output] = margin;
    }
  }
}

// Adds a forest of one round to margins of shape (n_outputs, n_rows).
extern "C" __global__ void add_round(Table table, Forest forest, double* margins) {
  for (i64 row = thread_index(); row < table.n_rows; row += thread_count()) {
    for (int output = 0; output < forest.n_outputs; output++) {
      margins[output * table.n_rows + row] += walk(forest, output, table, row);
    }
  }
}

// With `complement`, each prediction p becomes the two columns 1 - p and p.
extern "C" __global__ void invert_link(const double* margins, i64 n_rows, int n_outputs, int link,
                                       int complement, double* predictions) {
  for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
    const i64 first = row * n_outputs;
    const Normalizer normalizer =
        link == SOFTMAX ? normalize(margins + first, n_outputs, 1) : Normalizer{};
    for (i64 cell = first; cell < first + n_outputs; cell++) {
      const double prediction = invert(link, margins[cell], normalizer);
      if (complement) predictions[2 * cell] = 1 - prediction;
      predictions[complement ? 2 * cell + 1 : cell] = prediction;
    }
  }
}
