// The binned table, and which way a split sends its rows.
#pragma once
#include "common.cuh"

// skboost.backend.Bins describes these fields.
struct Feature {
  i64 first_slot, first_category;
  // Where a categorical feature's bins start, among those of all categorical features.
  i64 first_level;
  int n_bins, n_categories, monotone;
};

// The bins twice: histograms read all of a row's, and partitions one feature's.
struct BinnedTable {
  // Of shape (n_rows, row_length), padded with zeros.
  u8* by_row;
  // Of shape (n_features, n_rows).
  u8* by_feature;
  const Feature* features;
  i64 n_rows, n_features, row_length;
  // 1 or 2.
  int bin_bytes;
};

// The fields of a split that routing a row needs.
struct Cut {
  int feature, last_left_bin, missing_bin, missing_go_to_left;
  // Where a categorical split's bits start in `left_bins`. NONE for a numeric split.
  i64 first_word;
};

__device__ inline int read_bin(const BinnedTable& table, i64 row, i64 feature) {
  const i64 index = feature * table.n_rows + row;
  return table.bin_bytes == 1 ? table.by_feature[index]
                              : reinterpret_cast<const u16*>(table.by_feature)[index];
}

__device__ inline bool goes_left(const Cut& cut, const u64* left_bins, int bin) {
  if (bin == cut.missing_bin) return cut.missing_go_to_left;
  if (cut.first_word == NONE) return bin <= cut.last_left_bin;
  return left_bins[cut.first_word + bin / 64] >> bin % 64 & 1;
}
