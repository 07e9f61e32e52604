// Scores, summed as skboost's Weighting does it.
#include "gradients.cu"

enum Metric {
  RMSE, MAE, LOGLOSS, ERROR_RATE, MLOGLOSS, MERROR, POISSON_NLOGLIK, GAMMA_DEVIANCE, TWEEDIE_NLOGLIK
};

struct Scoring {
  int metric, link;
  // Tweedie's power.
  double power;
  // log(y!) in the shape of y, for POISSON_NLOGLIK.
  const double* log_factorials;
};

struct Sum {
  // The largest term, as `magnitude_bits`.
  u64 largest;
  i64 coarse_steps, fine_steps;
};

__device__ inline double surprise(double probability) {
  return -portable_log(greater(probability, 1e-16));
}

__device__ inline double term_of_output(const Targets& targets, const Scoring& scoring, i64 cell) {
  const double y = targets.y[cell], prediction = invert(scoring.link, targets.margins[cell], {});
  const double positive = greater(prediction, SMALLEST_NORMAL), power = scoring.power;
  switch (scoring.metric) {
    case RMSE: return (prediction - y) * (prediction - y);
    case MAE: return fabs(prediction - y);
    case LOGLOSS: return y * surprise(prediction) + (1 - y) * surprise(1 - prediction);
    case ERROR_RATE: return fabs((prediction > 0.5) - y);
    case POISSON_NLOGLIK:
      return prediction - y * portable_log(positive) + scoring.log_factorials[cell];
    case GAMMA_DEVIANCE: return 2 * ((y / positive - 1) - portable_log(y / positive));
    default: {
      const double margin = portable_log(positive);
      if (power == 1) return prediction - y * margin;
      const double observed = y * portable_exp((1 - power) * margin);
      return portable_exp((2 - power) * margin) / (2 - power) - observed / (1 - power);
    }
  }
}

__device__ inline double term_of_classes(const Targets& targets, int metric, i64 row) {
  const Normalizer normalizer = normalize(targets.margins + row, targets.n_outputs, targets.n_rows);
  const auto probability = [&](int code) {
    return invert(SOFTMAX, targets.margins[code * targets.n_rows + row], normalizer);
  };
  const int label = targets.y[row];
  if (metric == MLOGLOSS) return surprise(probability(label));
  int likeliest = 0;
  for (int code = 1; code < targets.n_outputs; code++) {
    if (probability(code) > probability(likeliest)) likeliest = code;
  }
  return likeliest != label;
}

__device__ inline double term_of_row(const Targets& targets, const Scoring& scoring, i64 row) {
  if (scoring.link == SOFTMAX) return term_of_classes(targets, scoring.metric, row);
  double sum = 0.0;
  for (int output = 0; output < targets.n_outputs; output++) {
    sum += term_of_output(targets, scoring, output * targets.n_rows + row);
  }
  return sum / targets.n_outputs;
}

__device__ inline bool is_scored(const Targets& targets, i64 row) {
  return !targets.weights || targets.weights[row] > 0;
}

extern "C" __global__ void start_sum(Sum* sum) {
  if (thread_index() == 0) *sum = {0, 0, 0};
}

extern "C" __global__ void find_largest_term(Targets targets, Scoring scoring, Sum* sum) {
  u64 own = 0;
  for (i64 row = thread_index(); row < targets.n_rows; row += thread_count()) {
    if (!is_scored(targets, row)) continue;
    own = greater(own, magnitude_bits(term_of_row(targets, scoring, row)));
  }
  warp_raise(&sum->largest, own);
}

// Adds the weighted terms on the grid that suits the largest, and what that rounds away on a grid
// finer by `ratio`. If the sum is not finite, the host finds out which way.
extern "C" __global__ void sum_terms(Targets targets, Scoring scoring, double ratio, Sum* sum) {
  const double largest = from_bits(sum->largest);
  if (!(largest * targets.total_weight < infinity())) return;
  const double grid = choose_grid(largest, targets.total_weight);
  i64 coarse_steps = 0, fine_steps = 0;
  for (i64 row = thread_index(); row < targets.n_rows; row += thread_count()) {
    if (!is_scored(targets, row)) continue;
    const auto [before, after] = weight_factors(targets, row);
    const double term = term_of_row(targets, scoring, row) * (1 / grid) * before;
    coarse_steps += __double2ll_rn(rint(term) * after);
    fine_steps += __double2ll_rn(rint((term - rint(term)) * (1 / ratio)) * after);
  }
  warp_add_to(&sum->coarse_steps, coarse_steps);
  warp_add_to(&sum->fine_steps, fine_steps);
}
