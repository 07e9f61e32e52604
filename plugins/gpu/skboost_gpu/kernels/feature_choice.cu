// Which features a node may split on, as skboost's mark_allowed_features does it.
//
// A warp takes a node, and a lane every 32nd feature, whose flag no other lane touches.
#include "arithmetic.cuh"
#include "growth.cuh"

// Counters 0 and 1 of a node's key give its children's keys.
constexpr int LEVEL_DRAW = 2;
constexpr int NODE_DRAW = 3;
constexpr int MOST_BISECTIONS = 64;

struct FeatureChoice {
  double colsample_bylevel, colsample_bynode;
  // Each feature's odds of being sampled, if `has_weights`.
  const double* weights;
  // The interaction constraints, of shape (n_groups, n_features).
  const u8* groups;
  int n_groups, has_weights;
};

// Keeps those that arrive first, after waiting times with their weights as rates.
__device__ inline void keep_by_weight(u8* chosen, i64 n_features, i64 wanted, const double* weights,
                                      i64 key) {
  double early = 0x1p-64, late = 0x1p64, deadline = 1.0;
  const auto has_arrived = [&](i64 feature) {
    return chosen[feature] && uniform(key, feature) >= portable_exp(-deadline * weights[feature]);
  };
  for (int step = 0; step < MOST_BISECTIONS; step++) {
    i64 own = 0, n_arrived = 0;
    for (i64 at = lane_index(); at < n_features; at += WARP) own += has_arrived(at);
    warp_claim(n_arrived, own);
    if (n_arrived == wanted) break;
    (n_arrived < wanted ? early : late) = deadline;
    deadline = sqrt(early * late);
  }
  for (i64 at = lane_index(); at < n_features; at += WARP) chosen[at] = has_arrived(at);
}

// Keeps a sample of the chosen features, rounded down but at least one.
__device__ inline void keep_fraction(u8* chosen, i64 n_features, const FeatureChoice& choice,
                                     double fraction, i64 key) {
  if (fraction >= 1) return;
  i64 own = 0, remaining = 0;
  for (i64 feature = lane_index(); feature < n_features; feature += WARP) own += chosen[feature];
  warp_claim(remaining, own);
  i64 wanted = greater<i64>(1, fraction * remaining);
  if (choice.has_weights) return keep_by_weight(chosen, n_features, wanted, choice.weights, key);
  for (i64 first = 0; first < n_features; first += WARP) {
    const i64 feature = first + lane_index();
    const bool is_chosen = feature < n_features && chosen[feature];
    const u32 candidates = __ballot_sync(ALL_LANES, is_chosen);
    const double draw = uniform(key, feature) * (remaining - votes_before(candidates));
    // Each feature that is kept lowers the odds of those after it.
    u32 kept = 0, undecided = candidates;
    while (const u32 lucky = undecided & __ballot_sync(ALL_LANES, draw < wanted)) {
      const u32 lowest = lucky & -lucky;
      kept |= lowest;
      undecided &= ~(lowest | (lowest - 1));
      wanted--;
    }
    if (is_chosen) chosen[feature] = kept >> lane_index() & 1;
    remaining -= __popc(candidates);
  }
}

__device__ inline bool holds_path(const u8* group, const GrowingNode* nodes, int ancestor) {
  while (ancestor != NONE && group[nodes[ancestor].split.feature]) {
    ancestor = nodes[ancestor].parent;
  }
  return ancestor == NONE;
}

// Keeps the features of the groups that hold the whole path down to `parent`, and its own.
__device__ inline void keep_interacting(u8* chosen, i64 n_features, const FeatureChoice& choice,
                                        const GrowingNode* nodes, int parent) {
  constexpr u8 SAMPLED = 1, IN_GROUP = 2;
  for (int first = 0; first < choice.n_groups; first += WARP) {
    const int own = first + lane_index();
    const bool holds =
        own < choice.n_groups && holds_path(choice.groups + own * n_features, nodes, parent);
    for (u32 votes = __ballot_sync(ALL_LANES, holds); votes; votes &= votes - 1) {
      const u8* group = choice.groups + (first + __ffs(votes) - 1) * n_features;
      for (i64 feature = lane_index(); feature < n_features; feature += WARP) {
        if (group[feature]) chosen[feature] |= IN_GROUP;
      }
    }
  }
  for (i64 feature = lane_index(); feature < n_features; feature += WARP) {
    const bool interacts = chosen[feature] & IN_GROUP || feature == nodes[parent].split.feature;
    chosen[feature] = chosen[feature] & SAMPLED && interacts;
  }
}

// Writes a row of `allowed` for each node of the batch.
extern "C" __global__ void choose_features(Growth growth, FeatureChoice choice, const u8* in_tree,
                                           i64 n_features, u8* allowed) {
  const Batch batch = *growth.batch;
  const i64 levels_key = derive_key(growth.nodes[0].key, LEVEL_DRAW);
  for (i64 child = warp_index(); child < batch.n_children; child += warp_count()) {
    const GrowingNode& node = growth.nodes[batch.first_child + child];
    u8* chosen = allowed + child * n_features;
    for (i64 feature = lane_index(); feature < n_features; feature += WARP) {
      chosen[feature] = in_tree[feature];
    }
    const i64 level_key = derive_key(levels_key, node.depth);
    const i64 node_key = derive_key(node.key, NODE_DRAW);
    keep_fraction(chosen, n_features, choice, choice.colsample_bylevel, level_key);
    keep_fraction(chosen, n_features, choice, choice.colsample_bynode, node_key);
    if (choice.n_groups > 0 && node.parent != NONE) {
      keep_interacting(chosen, n_features, choice, growth.nodes, node.parent);
    }
  }
}
