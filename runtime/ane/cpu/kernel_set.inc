// Builds `kKernelSet` on an instruction set's Vec, kRegisters, load, store, sqrt and floor, and on
// its max and min, which pass on a NaN from either side.

// clang-format off
#include "cpu/vector_math.inc"
#include "cpu/reducers.inc"
#include "cpu/loops.inc"
#include "cpu/lines.inc"
#include "cpu/matrices.inc"
#include "cpu/multiply.inc"
#include "ane/cpu_kernels.inc"
// clang-format on

// Four entries a word: on most CPUs this outruns a vector gather.
ANE_INLINE uint64_t look_up_four(const Half* table, const Half* in) {
  uint64_t bits;
  std::memcpy(&bits, in, sizeof bits);
  // Keeps the compiler from turning the four loads into a gather after all.
  asm("" : "+r"(bits));
  return table[Half(bits)] | uint32_t(table[Half(bits >> 16)]) << 16 |
         uint64_t(table[Half(bits >> 32)]) << 32 | uint64_t(table[bits >> 48]) << 48;
}

void look_up(const Operands& operands) {
  const Operands op = operands;
  for (size_t s = 0; s < op.width; s += kWidthStep) {
    prefetch(op.tensors[0] + s, op.lookahead);
    for (size_t part = 0; part < kWidthStep; part += 4) {
      const uint64_t results = look_up_four(op.table, op.tensors[0] + s + part);
      std::memcpy(op.out + s + part, &results, sizeof results);
    }
  }
}

void piecewise(const Operands& operands) {
  const Operands op = operands;
  const Vec begin = splat(op.scalars[0]), density = splat(op.scalars[1]),
            last = splat(op.scalars[2]);
  write_row(op, [&](size_t c, size_t s) {
    const Vec x = load(op, 0, c, s), position = (x - begin) * density;
    const Vec held = position > 0 ? min(position, last) : splat(0);
    const Ints segment = __builtin_convertvector(held, Ints);
    Vec slope = {}, intercept = {};
    for (size_t lane = 0; lane < kLanes; ++lane) {
      slope[lane] = op.vectors[0][segment[lane]];
      intercept[lane] = op.vectors[1][segment[lane]];
    }
    return slope * x + intercept;
  });
}

void widen(const Half* in, float* out, size_t count) {
  const size_t whole = count / kLanes * kLanes;
  for (size_t index = 0; index < whole; index += kLanes) store(out + index, load(in + index));
  for (size_t index = whole; index < count; ++index) out[index] = to_float(in[index]);
}

void narrow(const float* in, Half* out, size_t count) {
  const size_t whole = count / kLanes * kLanes;
  for (size_t index = 0; index < whole; index += kLanes) store(out + index, load(in + index));
  for (size_t index = whole; index < count; ++index) out[index] = to_half(in[index]);
}

template <class Reducer>
void reduce_rows_by(const Half* in, size_t rows, size_t columns, float* out) {
  const size_t whole = columns / kLanes * kLanes;
  for (size_t at = 0; at < columns; at += at < whole ? kLanes : 1) {
    Vec state = Reducer::start();
    for (size_t row = 0; row < rows; ++row) {
      const Half* const x = in + row * columns + at;
      state = Reducer::take(state, 0, at < whole ? load(x) : splat(wide(*x)));
    }
    at < whole ? store(out + at, state) : put(out + at, state[0]);
  }
}

void reduce_rows(const Half* in, size_t rows, size_t columns, bool sums, float* out) {
  (sums ? reduce_rows_by<Sum> : reduce_rows_by<Largest>)(in, rows, columns, out);
}

void softmax(float* row, size_t count, float scale, Addend mask) {
  const size_t whole = count / kLanes * kLanes, end = (count + kLanes - 1) / kLanes * kLanes;
  const bool mask_varies = mask.data && mask.column_stride;
  const float shift = mask.data && !mask_varies ? wide(*mask.data) : 0;
  // A NaN is lost in this maximum, but not in the sum.
  Vec tops = splat(-kInfinity);
  for (size_t at = 0; at < whole; at += kLanes) {
    const Vec x = load(row + at) * scale + (mask_varies ? load(mask.data + at) : splat(shift));
    store(row + at, x);
    tops = x > tops ? x : tops;
  }
  float top = std::numeric_limits<float>::lowest();
  for (size_t lane = 0; lane < kLanes; ++lane) top = std::max(top, float(tops[lane]));
  for (size_t at = whole; at < count; ++at) {
    row[at] = row[at] * scale + (mask_varies ? wide(mask.data[at]) : shift);
    top = std::max(top, row[at]);
  }
  std::fill(row + count, row + end, -kInfinity);

  Vec sums = {};
  for (size_t at = 0; at < end; at += kLanes) {
    const Vec power = exp_of_negative(load(row + at) - top);
    store(row + at, power);
    sums += power;
  }
  const float sum = sum_of_lanes(sums), inverse = sum == 0 ? 0 : 1 / sum;
  for (size_t at = 0; at < end; at += kLanes) store(row + at, load(row + at) * inverse);
}

constexpr KernelSet kKernelSet = {
    kFormulaKernels, kLineKernels, look_up,  piecewise, widen,       narrow,         transpose,
    reduce_rows,     softmax,      multiply, dots,      widen_block, gather_patches, finish};
