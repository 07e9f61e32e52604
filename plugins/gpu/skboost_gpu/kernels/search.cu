// Finding splits: a warp for each feature of each node, and then a warp for each node.
#include "histogram.cu"
#include "split_rule.cuh"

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

// What the host learns of a node. The first fields are those of skboost.backend.Splits.
struct Finding {
  double gain, left_gradient, left_hessian;
  int feature, missing_go_to_left, bin, next_bin;
  Segment rows;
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
                                  double reg_lambda, Level* levels) {
  int count = 0;
  for (int first = 0; first < n_bins; first += WARP) {
    const int bin = first + lane_index();
    const Pair sum = bin < n_bins ? sums[bin] : Pair{0, 0};
    const u32 votes = __ballot_sync(ALL_LANES, sum.hessian > 0);
    if (sum.hessian > 0) {
      const double key = sum.gradient * grids.gradient / (sum.hessian * grids.hessian + reg_lambda);
      levels[count + votes_before(votes)] = {key, bin};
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

// Writes each allowed feature's best split. Of equal gains the lowest threshold wins, and then the
// one that sends missing values right. `allowed` has a row for each node, or one for all.
extern "C" __global__ void search_features(BinnedTable table, Histograms histograms, Grids grids,
                                           Rule rule, const Search* searches, int n_searches,
                                           const u8* allowed, i64 allowed_stride, Levels scratch,
                                           Candidate* candidates) {
  const i64 index = warp_index() / table.n_features, column = warp_index() % table.n_features;
  if (index >= n_searches) return;
  if (!allowed[index * allowed_stride + column]) {
    if (lane_index() == 0) candidates[warp_index()] = {};
    return;
  }
  const Search node = searches[index];
  const Feature feature = table.features[column];
  const Pair* sums = histograms.sums + node.slot * histograms.size + feature.first_slot;
  Level* levels = scratch.levels + index * scratch.per_node + feature.first_level;

  const bool categorical = feature.n_categories > 0;
  const bool one_hot = categorical && feature.n_categories < rule.max_cat_to_onehot;
  const bool sorted = categorical && !one_hot;
  int count = feature.n_bins;
  if (categorical) count = list_levels(sums, feature.n_bins, grids, rule.reg_lambda, levels);
  if (sorted) sort_levels(levels, count);
  const auto sum_at = [&](int at) { return sums[categorical ? levels[at].bin : at]; };

  const Share share = share_of(count);
  Pair own = {0, 0};
  for (int position = share.begin; position < share.end; position++) own = own + sum_at(position);
  Pair running = Pair{warp_running_sum(own.gradient), warp_running_sum(own.hessian)} - own;

  const Judge judge(rule, node, feature.monotone);
  const Pair missing = sums[feature.n_bins];
  Candidate best = {};
  for (int position = share.begin; position < share.end; position++) {
    const Pair sum = sum_at(position);
    running = one_hot ? sum : running + sum;
    const int fewer_levels = lesser(position + 1, count - position - 1);
    if (sum.hessian == 0 || (sorted && fewer_levels > rule.max_cat_threshold)) continue;
    for (int side = 0; side < (missing.hessian > 0 ? 2 : 1); side++) {
      const Pair left = side ? running + missing : running;
      const double gradient = left.gradient * grids.gradient;
      const double hessian = left.hessian * grids.hessian;
      const double gain = judge.gain(gradient, hessian);
      if (gain > best.gain) {
        best = {gain, gradient, hessian, side, one_hot ? position : 0, position, count};
      }
    }
  }
  if (lane_index() == best_lane(best.gain)) candidates[warp_index()] = best;
}

// Picks each node's best feature, the lowest of equals. `left_bins` has `n_words` for each node.
extern "C" __global__ void choose_splits(BinnedTable table, Histograms histograms, Grids grids,
                                         const Search* searches, int n_searches, const Move* moves,
                                         Levels scratch, const Candidate* candidates,
                                         Finding* findings, u64* left_bins, int n_words) {
  const i64 index = warp_index();
  if (index >= n_searches) return;
  candidates += index * table.n_features;
  left_bins += index * n_words;
  for (int word = lane_index(); word < n_words; word += WARP) left_bins[word] = 0;
  __syncwarp();

  const Share share = share_of(table.n_features);
  double gain = 0.0;
  int column = NONE;
  for (int other = share.begin; other < share.end; other++) {
    if (candidates[other].gain > gain) {
      gain = candidates[other].gain;
      column = other;
    }
  }
  column = __shfl_sync(ALL_LANES, column, best_lane(gain));

  const Search node = searches[index];
  Finding found = {0.0, 0.0, 0.0, column, 0, 0, 0, rows_of_child(moves, node.child)};
  if (column != NONE) {
    const Candidate best = candidates[column];
    const Feature feature = table.features[column];
    const Pair missing =
        histograms.sums[node.slot * histograms.size + feature.first_slot + feature.n_bins];
    // The lighter side goes left, so that categories with no rows here follow the heavier.
    const bool mirror = feature.n_categories > 0 && 2 * best.left_hessian > node.sum_hessian;
    found.gain = best.gain;
    found.left_gradient = mirror ? node.sum_gradient - best.left_gradient : best.left_gradient;
    found.left_hessian = mirror ? node.sum_hessian - best.left_hessian : best.left_hessian;
    found.missing_go_to_left = missing.hessian > 0 ? bool(best.missing_go_to_left) != mirror
                                                   : 2 * found.left_hessian >= node.sum_hessian;
    if (feature.n_categories > 0) {
      const Level* levels = scratch.levels + index * scratch.per_node + feature.first_level;
      for (int position = lane_index(); position < best.n_levels; position += WARP) {
        const int bin = levels[position].bin;
        if ((best.first <= position && position <= best.last) != mirror) {
          atomicOr(left_bins + bin / 64, u64(1) << bin % 64);
        }
      }
    } else {
      // Present against missing: values that the node never saw belong with the present ones.
      const bool only_missing_go_right =
          !best.missing_go_to_left &&
          node.sum_hessian - best.left_hessian == missing.hessian * grids.hessian;
      found.bin = only_missing_go_right ? feature.n_bins - 1 : best.last;
      found.next_bin = found.bin + 1;
    }
  }
  if (lane_index() == 0) findings[index] = found;
}
