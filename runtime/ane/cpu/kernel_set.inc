// Builds `kKernelSet` on an instruction set's Vec, kRegisters, load, store, sqrt and floor, and on
// its max and min, which pass on a NaN from either side.

// clang-format off
#include "cpu/vector_math.inc"
#include "cpu/reducers.inc"
#include "cpu/loops.inc"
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

void narrow(const float* in, float addend, Half* out, size_t count) {
  const size_t whole = count / kLanes * kLanes;
  for (size_t index = 0; index < whole; index += kLanes)
    store(out + index, load(in + index) + addend);
  for (size_t index = whole; index < count; ++index) out[index] = to_half(in[index] + addend);
}

void softmax(float* block, size_t rows, size_t width) {
  const size_t size = rows * width;
  for (size_t s = 0; s < width; s += kLanes) {
    Vec largest = Largest::start(), sum = {};
    for (size_t at = s; at < size; at += width) largest = max(largest, load(block + at));
    for (size_t at = s; at < size; at += width) {
      const Vec power = exp(load(block + at) - largest);
      store(block + at, power);
      sum += power;
    }
    const Vec scale = 1 / sum;
    for (size_t at = s; at < size; at += width) store(block + at, load(block + at) * scale);
  }
}

constexpr KernelSet kKernelSet = {kFormulaKernels, look_up, piecewise, widen,
                                  narrow,          softmax, multiply};
