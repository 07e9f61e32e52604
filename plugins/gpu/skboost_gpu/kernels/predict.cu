// Prediction on a table that is on the device.
#include "links.cuh"
#include "table.cuh"

// A node of a forest, in one 32-byte sector. Children count from the forest's first node.
struct __align__(16) Node {
  // The threshold, or in a leaf the value.
  double number;
  // In a leaf, `left` is its first term and `right` follows its last.
  int feature, left, right, missing_go_to_left, category_start, category_words;
};

// A part of a linear leaf. skboost.backend.Tree describes these fields.
struct Term {
  double slope, center, low, high;
  int feature;
};

// A tree of one output, with its weight in its values.
struct Root {
  int node, round;
};

struct Forest {
  const Node* nodes;
  const u64* category_bits;
  const Term* terms;
  // Sorted by output. Each output's start at its entry of `first_roots`, and end at the next.
  const Root* roots;
  const int* first_roots;
  int n_outputs;
};

__device__ inline bool goes_left(const Node& node, const u64* category_bits, double x) {
  if (x != x) return node.missing_go_to_left;
  if (node.category_words == 0) return x <= node.number;
  if (!(0 <= x && x < 64.0 * node.category_words)) return false;
  const int code = x;
  return category_bits[node.category_start + code / 64] >> code % 64 & 1;
}

__device__ inline double walk(const Forest& forest, int root, const Table& table, i64 row) {
  Node node = forest.nodes[root];
  while (node.feature != NONE) {
    const double x = read_value(table, row, node.feature);
    node = forest.nodes[goes_left(node, forest.category_bits, x) ? node.left : node.right];
  }
  double value = node.number;
  for (int index = node.left; index < node.right; index++) {
    const Term term = forest.terms[index];
    const double x = read_value(table, row, term.feature);
    value += x == x ? term.slope * (lesser(greater(x, term.low), term.high) - term.center) : 0.0;
  }
  return value;
}

// Adds an output's trees of some rounds to a row's margin, in their order. All the threads of a
// warp walk the same tree.
__device__ inline double add_trees(double margin, const Forest& forest, int output, int first_round,
                                   int end_round, const Table& table, i64 row) {
  for (int tree = forest.first_roots[output]; tree < forest.first_roots[output + 1]; tree++) {
    const Root root = forest.roots[tree];
    if (root.round >= end_round) break;
    if (root.round >= first_round) margin += walk(forest, root.node, table, row);
  }
  return margin;
}

// `initial` has a row of margins for each row of the table, or one for all.
extern "C" __global__ void predict_margins(Table table, Forest forest, int first_round,
                                           int end_round, const double* initial, i64 initial_stride,
                                           double* margins) {
  for (i64 row = thread_index(); row < table.n_rows; row += thread_count()) {
    for (int output = 0; output < forest.n_outputs; output++) {
      const double margin = initial[row * initial_stride + output];
      margins[row * forest.n_outputs + output] =
          add_trees(margin, forest, output, first_round, end_round, table, row);
    }
  }
}

// Adds a forest of one round to margins of shape (n_outputs, n_rows).
extern "C" __global__ void add_round(Table table, Forest forest, double* margins) {
  for (i64 row = thread_index(); row < table.n_rows; row += thread_count()) {
    for (int output = 0; output < forest.n_outputs; output++) {
      double& margin = margins[output * table.n_rows + row];
      margin = add_trees(margin, forest, output, 0, 1, table, row);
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
