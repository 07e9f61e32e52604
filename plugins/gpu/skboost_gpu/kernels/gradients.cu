// Gradients, weighted and rounded as skboost's HostMargins does it.
#include "links.cuh"

enum Objective { SQUARED_ERROR, LOGISTIC, MULTINOMIAL, POISSON, TWEEDIE };

constexpr double MIN_HESSIAN = 1e-16;

// The training rows without their features.
struct Targets {
  // Of shape (n_targets, n_rows), and (n_outputs, n_rows).
  const double* y;
  double* margins;
  // Either may be null.
  const double* weights;
  const double* class_weights;
  i64 n_rows, first_row;
  double total_weight;
  int n_targets, n_outputs;
  // Whether weights multiply a value after it is rounded, which equals repeating its row.
  int counts_rows;
};

struct Loss {
  int objective;
  // Poisson's longest step, or Tweedie's power.
  double parameter;
  // A factor for each output of those two.
  const double* scales;
  // For each row of the multinomial loss.
  const Normalizer* normalizers;
};

struct Sampling {
  double subsample;
  i64 key;
};

struct Derivatives {
  double gradient, hessian;
};

// The largest gradient and hessian of an output, as `magnitude_bits`.
struct Magnitudes {
  u64 gradient, hessian;
};

// What differs from round to round. All but `sampling` have an entry for each output.
struct Round {
  Sampling* sampling;
  Magnitudes* largest;
  // The last round's grids, and this one's.
  Grids* tried;
  Grids* grids;
};

// What multiplies a row's value before it is rounded, and what after.
struct Factors {
  double before, after;
};

__device__ inline Factors weight_factors(const Targets& targets, i64 row) {
  const double weight = targets.weights ? targets.weights[row] : 1.0;
  return targets.counts_rows ? Factors{1.0, weight} : Factors{weight, weight > 0 ? 1.0 : 0.0};
}

// Returns a weighted value in whole steps of `1 / per_step`, and at least `fewest` for each row.
__device__ inline i64 to_steps(const Targets& targets, i64 row, double value, double per_step,
                               double fewest) {
  const auto [before, after] = weight_factors(targets, row);
  return __double2ll_rn(greater(rint(value * before * per_step), fewest) * after);
}

__device__ inline Derivatives differentiate(const Loss& loss, double y, double margin, i64 row,
                                            int output) {
  switch (loss.objective) {
    case LOGISTIC: {
      const double probability = invert(LOGIT, margin, {});
      return {probability - y, greater(probability * (1.0 - probability), MIN_HESSIAN)};
    }
    case MULTINOMIAL: {
      const double probability = invert(SOFTMAX, margin, loss.normalizers[row]);
      return {probability - (y == output ? 1.0 : 0.0),
              greater(2.0 * probability * (1.0 - probability), MIN_HESSIAN)};
    }
    case POISSON: {
      const double mean = portable_exp(margin), scale = loss.scales[output];
      return {(mean - y) * scale, mean * portable_exp(loss.parameter) * scale};
    }
    case TWEEDIE: {
      const double power = loss.parameter, scale = loss.scales[output];
      const double expected = portable_exp((2.0 - power) * margin);
      const double observed = y > 0 ? y * portable_exp((1.0 - power) * margin) : 0.0;
      return {(expected - observed) * scale, 0.5 * (expected + observed) * scale};
    }
    default: return {margin - y, 1.0};
  }
}

extern "C" __global__ void fill_margins(Targets targets, const double* intercept) {
  const i64 n_cells = targets.n_outputs * targets.n_rows;
  for (i64 cell = thread_index(); cell < n_cells; cell += thread_count()) {
    targets.margins[cell] = intercept[cell / targets.n_rows];
  }
}

extern "C" __global__ void find_normalizers(Targets targets, Normalizer* normalizers) {
  for (i64 row = thread_index(); row < targets.n_rows; row += thread_count()) {
    normalizers[row] = normalize(targets.margins + row, targets.n_outputs, targets.n_rows);
  }
}

// Each output has an equal number of blocks.
__device__ inline int output_of_block(const Targets& targets) {
  return blockIdx.x / (gridDim.x / targets.n_outputs);
}

// Writes this thread's share of an output's pairs, and returns their largest magnitudes from before
// the sample weights.
__device__ inline Magnitudes write_pairs(const Targets& targets, const Loss& loss,
                                         Sampling sampling, Grids grids, Pair* pairs) {
  const i64 n_threads = thread_count() / targets.n_outputs;
  const int output = output_of_block(targets);
  const double* y = targets.y + output % targets.n_targets * targets.n_rows;
  const double* margins = targets.margins + output * targets.n_rows;
  const Grids per_step = {1.0 / grids.gradient, 1.0 / grids.hessian};
  Magnitudes largest = {0, 0};
  for (i64 row = thread_index() % n_threads; row < targets.n_rows; row += n_threads) {
    const Derivatives raw = differentiate(loss, y[row], margins[row], row, output);
    const double factor = targets.class_weights ? targets.class_weights[int(y[row])] : 1.0;
    const double gradient = raw.gradient * factor, hessian = raw.hessian * factor;
    largest.gradient = greater(largest.gradient, magnitude_bits(gradient));
    largest.hessian = greater(largest.hessian, magnitude_bits(hessian));
    Pair pair = {0, 0};
    if (uniform(sampling.key, targets.first_row + row) < sampling.subsample) {
      pair = {to_steps(targets, row, gradient, per_step.gradient, -infinity()),
              to_steps(targets, row, hessian, per_step.hessian, 1.0)};
    }
    pairs[output * targets.n_rows + row] = pair;
  }
  return largest;
}

// For one warp.
extern "C" __global__ void start_round(Round round, int n_outputs, double subsample, i64 key) {
  if (lane_index() == 0) *round.sampling = {subsample, key};
  for (int output = lane_index(); output < n_outputs; output += WARP) {
    round.largest[output] = {0, 0};
    round.tried[output] = round.grids[output];
  }
}

// Grids seldom change, so this tries the last round's while it finds the largest magnitudes.
extern "C" __global__ void try_gradients(Targets targets, Loss loss, Round round, Pair* pairs) {
  const int output = output_of_block(targets);
  const Magnitudes own = write_pairs(targets, loss, *round.sampling, round.tried[output], pairs);
  warp_raise(&round.largest[output].gradient, own.gradient);
  warp_raise(&round.largest[output].hessian, own.hessian);
}

// Chooses each output's grids, and writes its pairs again if it tried others.
extern "C" __global__ void settle_gradients(Targets targets, Loss loss, Round round, Pair* pairs) {
  const int output = output_of_block(targets);
  const double gradient = from_bits(round.largest[output].gradient);
  const double hessian = from_bits(round.largest[output].hessian), total = targets.total_weight;
  const Grids tried = round.tried[output];
  if (!(gradient * total < infinity() && hessian * total < infinity())) {
    // The host raises an error after this round, whose tree is therefore given no rows.
    write_pairs(targets, loss, Sampling{0.0, 0}, tried, pairs);
    return;
  }
  const Grids grids = {choose_grid(gradient, total), choose_grid(hessian, total)};
  if (grids.gradient == tried.gradient && grids.hessian == tried.hessian) return;
  if (thread_index() == output * (thread_count() / targets.n_outputs)) round.grids[output] = grids;
  write_pairs(targets, loss, *round.sampling, grids, pairs);
}

// Turns pairs that hold the bits of the host's floats into steps, in place.
extern "C" __global__ void count_steps(Pair* pairs, i64 n_rows, Grids grids) {
  for (i64 row = thread_index(); row < n_rows; row += thread_count()) {
    const Pair bits = pairs[row];
    pairs[row] = {__double2ll_rn(from_bits(bits.gradient) / grids.gradient),
                  __double2ll_rn(from_bits(bits.hessian) / grids.hessian)};
  }
}
