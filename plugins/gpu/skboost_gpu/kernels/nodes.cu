// Adding nodes to a tree, as skboost's frontier does it. Each kernel is for one warp.
#include "histogram.cu"
#include "split_rule.cuh"

// A parent to split, and the slots for its children's histograms.
struct Opening {
  int parent, left_slot, right_slot;
  // As in Move.
  int heir;
};

// Makes the root the left child of the whole table, and its batch the one at hand.
extern "C" __global__ void start_tree(Growth growth, const Grids* grids, i64 n_rows, int output,
                                      i64 key, int slot) {
  if (lane_index() > 0) return;
  *growth.batch = {grids[output], output * n_rows, warps_to_move(n_rows), 0, 1, 0};
  growth.moves[0] = {Cut{}, 0, 0, n_rows, 0, 0, NONE};
  GrowingNode root = {};
  root.key = key;
  root.parent = root.split.feature = NONE;
  root.slot = slot;
  growth.nodes[0] = root;
}

// Takes the root's sums from the bins of its first feature.
extern "C" __global__ void sum_root(BinnedTable table, Growth growth, Histograms histograms,
                                    Rule rule) {
  GrowingNode& root = growth.nodes[0];
  const Pair* sums = histograms.sums + root.slot * histograms.size;
  Pair own = {0, 0};
  for (int bin = lane_index(); bin <= table.features[0].n_bins; bin += WARP) own = own + sums[bin];
  const Pair total = {warp_running_sum(own.gradient), warp_running_sum(own.hessian)};
  if (lane_index() < WARP - 1) return;
  root.sum_gradient = total.gradient * growth.batch->grids.gradient;
  root.sum_hessian = total.hessian * growth.batch->grids.hessian;
  root.upper = rule.max_delta_step > 0 ? rule.max_delta_step : infinity();
  root.lower = -root.upper;
  root.value = leaf_value(rule, root, root.sum_gradient, root.sum_hessian);
}

__device__ inline GrowingNode make_child(const Rule& rule, const GrowingNode& parent,
                                         const Opening& opening, int side) {
  const Split& split = parent.split;
  GrowingNode child = parent;
  child.sum_gradient = side ? parent.sum_gradient - split.left_gradient : split.left_gradient;
  child.sum_hessian = side ? parent.sum_hessian - split.left_hessian : split.left_hessian;
  child.value = leaf_value(rule, parent, child.sum_gradient, child.sum_hessian);
  child.key = derive_key(parent.key, side);
  child.split = {0.0, 0.0, 0.0, NONE, 0, 0, 0};
  child.parent = opening.parent;
  child.depth = parent.depth + 1;
  child.slot = side ? opening.right_slot : opening.left_slot;
  return child;
}

// Writes a parent's two children, and returns the move that will give them their rows.
__device__ inline Move open_node(const BinnedTable& table, const Growth& growth, const Rule& rule,
                                 const Opening& opening, GrowingNode* children) {
  const GrowingNode parent = growth.nodes[opening.parent];
  const Split& split = parent.split;
  const Feature feature = table.features[split.feature];
  GrowingNode left = make_child(rule, parent, opening, 0);
  GrowingNode right = make_child(rule, parent, opening, 1);
  if (feature.monotone > 0) left.upper = right.lower = (left.value + right.value) / 2;
  if (feature.monotone < 0) left.lower = right.upper = (left.value + right.value) / 2;
  children[0] = left;
  children[1] = right;

  const i64 first_word = feature.n_categories > 0 ? opening.parent * growth.n_words : NONE;
  const Cut cut = {split.feature, split.bin, feature.n_bins, split.missing_go_to_left, first_word};
  const i64 target = (parent.rows.start + table.n_rows) % (2 * table.n_rows);
  return {cut, parent.rows.start, target, parent.rows.n_rows, 0, 0, opening.heir};
}

__device__ inline void open_nodes(const BinnedTable& table, const Growth& growth, const Rule& rule,
                                  const Opening* openings, int n_parents, int first_child) {
  i64 n_warps = 0;
  for (int first = 0; first < n_parents; first += WARP) {
    const int index = first + lane_index();
    Move move = {};
    if (index < n_parents) {
      GrowingNode* children = growth.nodes + first_child + 2 * index;
      move = open_node(table, growth, rule, openings[index], children);
    }
    move.first_warp = warp_claim(n_warps, warps_to_move(move.n_rows));
    if (index < n_parents) growth.moves[index] = move;
  }
  if (lane_index() > 0) return;
  growth.batch->n_warps = n_warps;
  growth.batch->first_child = first_child;
  growth.batch->n_children = 2 * n_parents;
}

// Starts the batch that the host chose.
extern "C" __global__ void open_batch(BinnedTable table, Growth growth, Rule rule,
                                      const Opening* openings, int n_parents, int first_child) {
  open_nodes(table, growth, rule, openings, n_parents, first_child);
}

// Starts the batch of the next level, whose parents are all the last batch's nodes with a split.
// A right child takes over its parent's slot, and the tree's nth left child gets slot n.
extern "C" __global__ void open_level(BinnedTable table, Growth growth, Rule rule,
                                      Opening* openings) {
  const int begin = growth.batch->first_child, end = begin + growth.batch->n_children;
  int n_parents = 0;
  for (int first = begin; first < end; first += WARP) {
    const int node = first + lane_index();
    const bool splits = node < end && growth.nodes[node].split.feature != NONE;
    const u32 votes = __ballot_sync(ALL_LANES, splits);
    const int index = n_parents + votes_before(votes);
    if (splits) openings[index] = {node, (end + 1) / 2 + index, growth.nodes[node].slot, 1};
    n_parents += __popc(votes);
  }
  __syncwarp();
  open_nodes(table, growth, rule, openings, n_parents, end);
}
