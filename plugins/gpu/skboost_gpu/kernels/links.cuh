// From margins to predictions.
#pragma once
#include "arithmetic.cuh"

enum Link { IDENTITY, LOG, LOGIT, SOFTMAX };

// What the softmax of one class needs to know of a row's other classes.
struct __align__(16) Normalizer {
  double largest, total;
};

__device__ inline Normalizer normalize(const double* margins, int n_classes, i64 stride) {
  Normalizer normalizer = {-infinity(), 0.0};
  for (int code = 0; code < n_classes; code++) {
    normalizer.largest = greater(normalizer.largest, margins[code * stride]);
  }
  for (int code = 0; code < n_classes; code++) {
    normalizer.total += portable_exp(margins[code * stride] - normalizer.largest);
  }
  return normalizer;
}

__device__ inline double invert(int link, double margin, const Normalizer& normalizer) {
  switch (link) {
    case LOG: return portable_exp(margin);
    case LOGIT: return 1.0 / (1.0 + portable_exp(-margin));
    case SOFTMAX: return portable_exp(margin - normalizer.largest) / normalizer.total;
    default: return margin;
  }
}
