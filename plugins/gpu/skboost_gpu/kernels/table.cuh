// Reading a table of any dtype and layout where it lies.
#pragma once
#include "arithmetic.cuh"

enum CellType {
  INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64
};

struct Table {
  const u8* cells;
  // In bytes.
  i64 row_stride, column_stride;
  i64 n_rows, n_columns;
  // Each row's position in `cells`, or null if they are all there in order.
  const i64* rows;
  // For each column, NONE or the column of `replacements` that stands for it. Null if none does.
  const int* replaced_by;
  const double* replacements;
  // Cells equal to it are NaN.
  double missing;
  int cell_type;
};

// Converts a narrow float by its bits. CuPy compiles with -ftz=true, under which a cast would
// turn subnormal float32 values into zero.
template <int EXPONENT_BITS, int FRACTION_BITS> __device__ inline double widen(u32 bits) {
  constexpr int top = (1 << EXPONENT_BITS) - 1, bias = top / 2;
  const u64 fraction = bits & ((1u << FRACTION_BITS) - 1);
  const int exponent = bits >> FRACTION_BITS & top;
  const u64 wide_exponent = exponent == top ? 2047 : exponent - bias + 1023;
  const double magnitude =
      exponent == 0 ? double(fraction) * from_bits(u64(1024 - bias - FRACTION_BITS) << 52)
                    : from_bits(wide_exponent << 52 | fraction << (52 - FRACTION_BITS));
  return bits >> (EXPONENT_BITS + FRACTION_BITS) ? -magnitude : magnitude;
}

template <class T> __device__ inline T load(const u8* cell) {
  return *reinterpret_cast<const T*>(cell);
}

__device__ inline double read_cell(const u8* cell, int cell_type) {
  switch (cell_type) {
    case INT8: return load<signed char>(cell);
    case INT16: return load<short>(cell);
    case INT32: return load<int>(cell);
    case INT64: return load<i64>(cell);
    case UINT8: return load<u8>(cell);
    case UINT16: return load<u16>(cell);
    case UINT32: return load<u32>(cell);
    case UINT64: return load<u64>(cell);
    case FLOAT16: return widen<5, 10>(load<u16>(cell));
    case BFLOAT16: return widen<8, 7>(load<u16>(cell));
    case FLOAT32: return widen<8, 23>(load<u32>(cell));
    default: return load<double>(cell);
  }
}

__device__ inline double read_value(const Table& table, i64 row, i64 column) {
  if (table.replaced_by && table.replaced_by[column] != NONE) {
    return table.replacements[table.replaced_by[column] * table.n_rows + row];
  }
  if (table.rows) row = table.rows[row];
  const u8* cell = table.cells + row * table.row_stride + column * table.column_stride;
  const double value = read_cell(cell, table.cell_type);
  return value == table.missing ? not_a_number() : value;
}
