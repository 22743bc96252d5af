// The functions of formulas, on an instruction set's `Vec` of floats.

using Ints = decltype(Vec{} < Vec{});
constexpr size_t kLanes = sizeof(Vec) / sizeof(float);
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Subtracting zero, unlike adding it, keeps the sign of -0.
ANE_INLINE Vec splat(double value) { return float(value) - Vec{}; }

ANE_INLINE Vec load(const float* in) {
  Vec x;
  std::memcpy(&x, in, sizeof x);
  return x;
}
ANE_INLINE void store(float* out, Vec x) { std::memcpy(out, &x, sizeof x); }

ANE_INLINE Vec number(Ints truth) { return truth ? splat(1) : splat(0); }
ANE_INLINE Vec abs(Vec x) { return Vec(Ints(x) & 0x7fffffff); }

// Good to two fp32 roundings, short of the ends of its range.
ANE_INLINE Vec exp(Vec x) {
  // At these ends the power of two comes out as zero and as infinity.
  x = min(max(x, splat(-88)), splat(89));
  // Beside this number a float has no fraction, and its low bits are a biased exponent.
  constexpr float kRounder = 0x1.8p23f + 127;
  const Vec shifted = x * 1.44269504f + kRounder, whole = shifted - kRounder;
  const Vec r = x - whole * 0.693359375f + whole * 2.12194440e-4f;
  const Vec series =
      1 + r * (1 + r * (0.49999232f + r * (0.16667114f + r * (0.04189011f + r * 0.00831253f))));
  using Bits = uint32_t __attribute__((vector_size(sizeof(Vec))));
  return series * Vec(Bits(shifted) << 23);
}

ANE_INLINE Vec sigmoid(Vec x) { return 1 / (1 + exp(-x)); }

template <class... Rest>
ANE_INLINE Vec each_lane(auto function, Vec x, Rest... rest) {
  for (size_t lane = 0; lane < kLanes; ++lane) x[lane] = float(function(x[lane], rest[lane]...));
  return x;
}

ANE_INLINE Vec pow(Vec a, Vec b) { return each_lane(powf, a, b); }

// Between fp16 numbers, fp32 is exact until the quotient passes 2^12.
ANE_INLINE Vec mod(Vec a, Vec b) {
  const Vec quotient = floor(a / b);
  const Ints large = abs(quotient) >= 0x1p12f;
  int any_large = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) any_large |= large[lane];
  return any_large ? each_lane(scalar::mod, a, b) : a - quotient * b;
}
