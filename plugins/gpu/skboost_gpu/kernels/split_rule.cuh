// skboost's split rule, operation for operation, so that gains have the CPU's bits.
#pragma once
#include "arithmetic.cuh"
#include "growth.cuh"

struct Rule {
  double reg_lambda, reg_alpha, min_child_weight, gamma, max_delta_step;
  // A gain below this fraction of the parent's score is rounding.
  double relative_noise;
  i64 max_cat_to_onehot, max_cat_threshold, min_child_samples, extra_trees;
};

// Returns the regularised Newton step of some of a node's rows, kept within the node's bounds.
__device__ inline double leaf_value(const Rule& rule, const GrowingNode& node, double gradient,
                                    double hessian) {
  const double shrunk = gradient - lesser(greater(gradient, -rule.reg_alpha), rule.reg_alpha);
  const double value = hessian > 0 ? -shrunk / (hessian + rule.reg_lambda) : 0.0;
  return lesser(greater(value, node.lower), node.upper);
}

// Scores the splits of one feature in one node.
class SplitScorer {
 public:
  __device__ SplitScorer(const Rule& rule, const GrowingNode& node, int monotone)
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
      const double left = leaf_value(rule, node, left_gradient, left_hessian);
      const double right = leaf_value(rule, node, right_gradient, right_hessian);
      if (!(left != right && monotone * (right - left) >= 0)) return 0.0;
      score = leaf_score(left_gradient, left_hessian, left) +
              leaf_score(right_gradient, right_hessian, right);
    }
    return score - parent >= smallest_gain ? score - parent : 0.0;
  }

 private:
  __device__ double leaf_score(double gradient, double hessian, double value) const {
    const double linear = gradient * value + rule.reg_alpha * fabs(value);
    return -(2.0 * linear + (hessian + rule.reg_lambda) * value * value);
  }

  __device__ double free_leaf_score(double gradient, double hessian) const {
    return gradient * gradient / (hessian + rule.reg_lambda);
  }

  const Rule rule;
  const GrowingNode node;
  const int monotone;
  bool free;
  double parent, lightest, smallest_gain;
};
