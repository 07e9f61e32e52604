// skboost's split rule, operation for operation, so that gains have the CPU's bits.
#pragma once
#include "arithmetic.cuh"

struct Rule {
  double reg_lambda, reg_alpha, min_child_weight, gamma;
  // A gain below this fraction of the parent's score is rounding.
  double relative_noise;
  i64 max_cat_to_onehot, max_cat_threshold;
};

// A node whose best split is wanted.
struct Search {
  double sum_gradient, sum_hessian, value, lower, upper;
  // Its number in the batch, and the slot of its histogram.
  int child, slot;
};

// Scores the splits of one feature in one node.
class Judge {
 public:
  __device__ Judge(const Rule& rule, const Search& node, int monotone)
      : rule(rule), node(node), monotone(monotone) {
    const bool unbounded = node.lower == -infinity() && node.upper == infinity();
    free = monotone == 0 && rule.reg_alpha == 0 && unbounded;
    parent = free ? free_leaf_score(node.sum_gradient, node.sum_hessian)
                  : leaf_score(node.sum_gradient, node.sum_hessian, node.value);
    lightest = greater(rule.min_child_weight, SMALLEST_NORMAL);
    smallest_gain = greater(rule.gamma, fabs(parent) * rule.relative_noise);
  }

  // Returns the gain of the split with these sums on its left, or 0 if it is not allowed.
  __device__ double gain(double left_gradient, double left_hessian) const {
    const double right_gradient = node.sum_gradient - left_gradient;
    const double right_hessian = node.sum_hessian - left_hessian;
    if (!(left_hessian >= lightest && right_hessian >= lightest)) return 0.0;
    double score;
    if (free) {
      score = free_leaf_score(left_gradient, left_hessian) +
              free_leaf_score(right_gradient, right_hessian);
    } else {
      const double left = leaf_value(left_gradient, left_hessian);
      const double right = leaf_value(right_gradient, right_hessian);
      if (!(left != right && monotone * (right - left) >= 0)) return 0.0;
      score = leaf_score(left_gradient, left_hessian, left) +
              leaf_score(right_gradient, right_hessian, right);
    }
    return score - parent >= smallest_gain ? score - parent : 0.0;
  }

 private:
  __device__ double leaf_value(double gradient, double hessian) const {
    const double shrunk = gradient - lesser(greater(gradient, -rule.reg_alpha), rule.reg_alpha);
    return lesser(greater(-shrunk / (hessian + rule.reg_lambda), node.lower), node.upper);
  }

  __device__ double leaf_score(double gradient, double hessian, double value) const {
    const double linear = gradient * value + rule.reg_alpha * fabs(value);
    return -(2.0 * linear + (hessian + rule.reg_lambda) * value * value);
  }

  __device__ double free_leaf_score(double gradient, double hessian) const {
    return gradient * gradient / (hessian + rule.reg_lambda);
  }

  const Rule rule;
  const Search node;
  const int monotone;
  bool free;
  double parent, lightest, smallest_gain;
};
