// Finding splits: a warp for each feature of each node, and then a warp for each node.
#include "histogram.cu"
#include "split_rule.cuh"

// A node's key has a counter for each kind of draw. 0 to 3 are for its children and its features.
constexpr int CUT_DRAW = 4;

// A categorical feature's bin that has rows in a node.
struct Level {
  double key;
  i64 bin;
};

// Room to order every categorical feature's levels, in every node of a batch.
struct Levels {
  Level* levels;
  i64 per_node;
};

// The best split of one feature in one node. It has none if the gain is 0.
struct Candidate {
  double gain, left_gradient, left_hessian;
  int missing_go_to_left;
  // The left side: of a numeric feature the bins up to `last`; of a categorical one the levels from
  // `first` to `last`, out of `n_levels`.
  int first, last, n_levels;
};

// A lane's share of `count` items. Shares ascend with the lanes, so ties go to the lowest lane.
struct Share {
  int begin, end;
};

__device__ inline Share share_of(int count) {
  const int length = (count + WARP - 1) / WARP, begin = lane_index() * length;
  return {begin, lesser(begin + length, count)};
}

// Returns the lowest of the lanes with the greatest gain. No gain is negative.
__device__ inline int best_lane(double gain) {
  const u64 top = warp_max(bits_of(gain));
  return __ffs(__ballot_sync(ALL_LANES, bits_of(gain) == top)) - 1;
}

// Lists the bins that hold rows, in ascending order, and returns their number.
__device__ inline int list_levels(const Pair* sums, int n_bins, const Grids& grids,
                                  const Rule& rule, Level* levels) {
  int count = 0;
  for (int first = 0; first < n_bins; first += WARP) {
    const int bin = first + lane_index();
    const Pair sum = bin < n_bins ? sums[bin] : Pair{0, 0};
    const u32 votes = __ballot_sync(ALL_LANES, sum.hessian > 0);
    if (sum.hessian > 0) {
      const double hessian = sum.hessian * grids.hessian;
      const double step = sum.gradient * grids.gradient / (hessian + rule.reg_lambda);
      levels[count + votes_before(votes)] = {hessian >= rule.min_child_weight ? step : 0.0, bin};
    }
    count += __popc(votes);
  }
  __syncwarp();
  return count;
}

// Sorts by key and then by bin. In this form of the bitonic network every comparison puts the
// lesser first, so the padding up to a power of two need not exist.
__device__ inline void sort_levels(Level* levels, int count) {
  for (int run = 2; run < 2 * count; run *= 2) {
    for (int distance = run / 2; distance > 0; distance /= 2) {
      for (int low = lane_index(); low < count; low += WARP) {
        const int high = low ^ (distance == run / 2 ? run - 1 : distance);
        if (low < high && high < count) {
          const Level a = levels[low], b = levels[high];
          if (b.key < a.key || (b.key == a.key && b.bin < a.bin)) {
            levels[low] = b;
            levels[high] = a;
          }
        }
      }
      __syncwarp();
    }
  }
}

// Returns one more than the last position up to `limit` that holds rows, or 0 if there is none.
__device__ inline int end_of_rows(const Pair* sums, Share share, int limit) {
  int end = 0;
  for (int bin = share.begin; bin < lesser(share.end, limit + 1); bin++) {
    if (sums[bin].hessian > 0) end = bin + 1;
  }
  return warp_max(end);
}

// The cuts that extra_trees leaves: a random one, and the last, which sets missing values apart.
struct KeptCuts {
  int random, last;
};

// Draws a bin in the node's range, and keeps the cut after the last one up to it that has rows.
__device__ inline KeptCuts draw_threshold(const Pair* sums, int n_bins, double draw) {
  const Share share = share_of(n_bins);
  int from_end = 0;
  for (int bin = share.end - 1; bin >= share.begin; bin--) {
    if (sums[bin].hessian > 0) from_end = n_bins - bin;
  }
  const int first = n_bins - warp_max(from_end), last = end_of_rows(sums, share, n_bins) - 1;
  return {end_of_rows(sums, share, first + int(draw * (last - first))) - 1, last};
}

// Draws one of the cuts that max_cat_threshold allows, which lie at both ends of the ranking.
__device__ inline KeptCuts draw_set(const Rule& rule, int count, double draw) {
  const int most = int(lesser(rule.max_cat_threshold, i64(count)));
  const int n_allowed = lesser(2 * most, count - 1), cut = int(draw * n_allowed);
  return {cut < most ? cut : cut + count - 1 - n_allowed, count - 1};
}

// Finds one feature's best split, of which each lane returns its share's. Of equal gains the lowest
// threshold wins, and then the one that sends missing values right.
__device__ inline Candidate search_feature(const Rule& rule, const GrowingNode& node, int column,
                                           const Feature& feature, const Pair* sums,
                                           i64 first_count, const Grids& grids, Level* levels) {
  const bool categorical = feature.n_categories > 0;
  const bool one_hot = categorical && feature.n_categories < rule.max_cat_to_onehot;
  const bool sorted = categorical && !one_hot;
  int count = feature.n_bins;
  if (categorical) count = list_levels(sums, feature.n_bins, grids, rule, levels);
  if (sorted) sort_levels(levels, count);
  const auto sum_at = [&](int at) { return sums[categorical ? levels[at].bin : at]; };

  const Share share = share_of(count);
  Pair own = {0, 0};
  for (int position = share.begin; position < share.end; position++) own = own + sum_at(position);
  Pair running = Pair{warp_running_sum(own.gradient), warp_running_sum(own.hessian)} - own;

  const auto rows_at = [&](int at) {
    return first_count ? sums[first_count + (categorical ? levels[at].bin : at)].hessian : 0;
  };
  i64 n_present = 0, n_missing = 0, n_rows = 0;
  if (first_count) {
    for (int position = share.begin; position < share.end; position++) n_present += rows_at(position);
    n_rows = n_missing = sums[first_count + feature.n_bins].hessian;
    n_present = warp_claim(n_rows, n_present) - n_missing;
  }

  const bool draws = rule.extra_trees && !one_hot;
  KeptCuts kept = {};
  if (draws) {
    const double draw = uniform(derive_key(node.key, CUT_DRAW), column);
    kept = sorted ? draw_set(rule, count, draw) : draw_threshold(sums, count, draw);
  }

  const SplitScorer scorer(rule, node, feature.monotone);
  const Pair missing = sums[feature.n_bins];
  Candidate best = {};
  for (int position = share.begin; position < share.end; position++) {
    const Pair sum = sum_at(position);
    running = one_hot ? sum : running + sum;
    n_present = (one_hot ? 0 : n_present) + rows_at(position);
    const int fewer_levels = lesser(position + 1, count - position - 1);
    if (sum.hessian == 0 || (sorted && fewer_levels > rule.max_cat_threshold)) continue;
    if (draws && position != kept.random && position != kept.last) continue;
    for (int side = 0; side < (missing.hessian > 0 ? 2 : 1); side++) {
      const i64 n_left = n_present + side * n_missing;
      if (first_count && lesser(n_left, n_rows - n_left) < rule.min_child_samples) continue;
      const Pair left = side ? running + missing : running;
      const double gradient = left.gradient * grids.gradient;
      const double hessian = left.hessian * grids.hessian;
      const double gain = scorer.gain(gradient, hessian);
      if (gain > best.gain) {
        best = {gain, gradient, hessian, side, one_hot ? position : 0, position, count};
      }
    }
  }
  return best;
}

// Writes each node's candidate for each feature. `allowed` has a row for each node, or one for all.
extern "C" __global__ void search_features(BinnedTable table, Growth growth, Histograms histograms,
                                           Rule rule, const u8* allowed, i64 allowed_stride,
                                           Levels scratch, Candidate* candidates) {
  const Batch batch = *growth.batch;
  for (i64 task = warp_index(); task < batch.n_children * table.n_features; task += warp_count()) {
    const i64 child = task / table.n_features, column = task % table.n_features;
    const GrowingNode node = growth.nodes[batch.first_child + child];
    Candidate best = {};
    if (node.slot != NONE && allowed[child * allowed_stride + column]) {
      const Feature feature = table.features[column];
      const Pair* sums = histograms.sums + node.slot * histograms.size + feature.first_slot;
      Level* levels = scratch.levels + child * scratch.per_node + feature.first_level;
      best = search_feature(rule, node, column, feature, sums, histograms.first_count, batch.grids,
                            levels);
    }
    if (lane_index() == best_lane(best.gain)) candidates[task] = best;
  }
}

// Returns the feature with the greatest gain, the lowest of equals, or NONE.
__device__ inline int choose_feature(const Candidate* candidates, int n_features) {
  const Share share = share_of(n_features);
  double gain = 0.0;
  int column = NONE;
  for (int other = share.begin; other < share.end; other++) {
    if (candidates[other].gain > gain) {
      gain = candidates[other].gain;
      column = other;
    }
  }
  return __shfl_sync(ALL_LANES, column, best_lane(gain));
}

// Completes a candidate, and sets the `left_bins` of a categorical one.
__device__ inline Split make_split(const GrowingNode& node, int column, const Feature& feature,
                                   const Candidate& best, double missing_hessian,
                                   const Level* levels, u64* left_bins) {
  // The lighter side goes left, so that categories with no rows here follow the heavier.
  const bool mirror = feature.n_categories > 0 && 2 * best.left_hessian > node.sum_hessian;
  Split split = {best.gain, 0.0, 0.0, column, 0, 0, 0};
  split.left_gradient = mirror ? node.sum_gradient - best.left_gradient : best.left_gradient;
  split.left_hessian = mirror ? node.sum_hessian - best.left_hessian : best.left_hessian;
  split.missing_go_to_left = missing_hessian > 0 ? bool(best.missing_go_to_left) != mirror
                                                 : 2 * split.left_hessian >= node.sum_hessian;
  if (feature.n_categories > 0) {
    for (int position = lane_index(); position < best.n_levels; position += WARP) {
      const int bin = levels[position].bin;
      if ((best.first <= position && position <= best.last) != mirror) {
        atomicOr(left_bins + bin / 64, u64(1) << bin % 64);
      }
    }
  } else {
    // The split separates missing values from all others, so every bin goes left.
    const bool only_missing_go_right =
        !best.missing_go_to_left && node.sum_hessian - best.left_hessian == missing_hessian;
    split.bin = only_missing_go_right ? feature.n_bins - 1 : best.last;
    split.next_bin = split.bin + 1;
  }
  return split;
}

// Gives each node of the batch the best of its candidates.
extern "C" __global__ void choose_splits(BinnedTable table, Growth growth, Histograms histograms,
                                         Levels scratch, const Candidate* candidates) {
  const Batch batch = *growth.batch;
  for (i64 child = warp_index(); child < batch.n_children; child += warp_count()) {
    GrowingNode& node = growth.nodes[batch.first_child + child];
    u64* left_bins = growth.left_bins + (batch.first_child + child) * growth.n_words;
    for (int word = lane_index(); word < growth.n_words; word += WARP) left_bins[word] = 0;
    __syncwarp();

    const Candidate* own = candidates + child * table.n_features;
    const int column = choose_feature(own, table.n_features);
    if (column == NONE) continue;
    const Feature feature = table.features[column];
    const Pair* sums = histograms.sums + node.slot * histograms.size + feature.first_slot;
    const double missing_hessian = sums[feature.n_bins].hessian * batch.grids.hessian;
    const Level* levels = scratch.levels + child * scratch.per_node + feature.first_level;
    const Split split =
        make_split(node, column, feature, own[column], missing_hessian, levels, left_bins);
    if (lane_index() == 0) node.split = split;
  }
}
