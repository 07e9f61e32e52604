// From values to bins.
#include "bins.cuh"
#include "table.cuh"

struct Edges {
  const double* edges;
  const int* category_bins;
};

__device__ inline int find_bin(const Feature& feature, const Edges& edges, double value) {
  if (value != value) return feature.n_bins;
  if (feature.n_categories > 0) {
    const bool known = 0 <= value && value < feature.n_categories;
    return known ? edges.category_bins[feature.first_category + int(value)] : 0;
  }
  const double* upper = edges.edges + feature.first_slot;
  int low = 0, high = feature.n_bins - 1;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (upper[middle] < value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

template <class Bin>
__device__ inline void write_bin_as(const BinnedTable& table, i64 row, i64 feature, Bin bin) {
  reinterpret_cast<Bin*>(table.by_row)[row * table.row_length + feature] = bin;
  reinterpret_cast<Bin*>(table.by_feature)[feature * table.n_rows + row] = bin;
}

__device__ inline void write_bin(const BinnedTable& table, i64 row, i64 feature, int bin) {
  if (table.bin_bytes == 1) {
    write_bin_as<u8>(table, row, feature, bin);
  } else {
    write_bin_as<u16>(table, row, feature, bin);
  }
}

// Bins a table into the rows from `first_row` on. A warp takes one feature of 32 rows, so that its
// searches share their edges; its neighbours take the next features, and so share the rows.
extern "C" __global__ void bin_dense(Table values, Edges edges, BinnedTable table, i64 first_row) {
  const i64 n_tasks = (values.n_rows + WARP - 1) / WARP * table.n_features;
  for (i64 task = warp_index(); task < n_tasks; task += warp_count()) {
    const i64 row = task / table.n_features * WARP + lane_index();
    const i64 feature = task % table.n_features;
    if (row < values.n_rows) {
      const int bin = find_bin(table.features[feature], edges, read_value(values, row, feature));
      write_bin(table, first_row + row, feature, bin);
    }
  }
}

// Bins the entries that a sparse matrix stores.
extern "C" __global__ void bin_entries(const i64* rows, const int* features, const double* values,
                                       i64 n_entries, Edges edges, BinnedTable table) {
  for (i64 entry = thread_index(); entry < n_entries; entry += thread_count()) {
    const int bin = find_bin(table.features[features[entry]], edges, values[entry]);
    write_bin(table, rows[entry], features[entry], bin);
  }
}

// Sets the flag of each column that holds NaN.
extern "C" __global__ void mark_missing(Table table, int* has_missing) {
  for (i64 cell = thread_index(); cell < table.n_rows * table.n_columns; cell += thread_count()) {
    const i64 column = cell % table.n_columns;
    const double value = read_value(table, cell / table.n_columns, column);
    if (value != value && !has_missing[column]) has_missing[column] = 1;
  }
}

// Copies `n_columns` columns from `first_column` on to a C-ordered array.
extern "C" __global__ void gather_columns(Table table, i64 first_column, i64 n_columns,
                                          double* out) {
  for (i64 cell = thread_index(); cell < table.n_rows * n_columns; cell += thread_count()) {
    out[cell] = read_value(table, cell / n_columns, first_column + cell % n_columns);
  }
}
