// The loops that generated kernels are made of. Each takes a function that gives the vector at
// channel c and column s.

// The address may lie past the tensor, so it is worked out as an integer.
ANE_INLINE void prefetch(const Half* in, size_t lookahead) {
  __builtin_prefetch(
      reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(in) + lookahead * sizeof(Half)), 0, 2);
}

ANE_INLINE Vec load(const Operands& op, size_t tensor, size_t c, size_t s) {
  const Half* const in = op.tensors[tensor] + c * op.stride + s;
  prefetch(in, op.lookahead);
  return load(in);
}

// One value for each column of the block.
template <class Value>
struct RowOf {
  ANE_INLINE Value& operator[](size_t s) { return values[s / kLanes]; }
  Value values[kMaxColumns / kLanes];
};
using Row = RowOf<Vec>;

// A reducer that is an associative operation.
template <Vec (*kCombine)(Vec, Vec), int kSign>
struct Fold {
  using State = Vec;
  ANE_INLINE static State start() { return splat(kSign == 0 ? 0 : kSign * kInfinity); }
  ANE_INLINE static State take(State state, Vec x) { return kCombine(state, x); }
  ANE_INLINE static State take(State state, Vec a, Vec b, Vec c, Vec d) {
    return kCombine(state, kCombine(kCombine(a, b), kCombine(c, d)));
  }
  ANE_INLINE static Vec finish(State state, size_t) { return state; }
};

ANE_INLINE Vec add(Vec a, Vec b) { return a + b; }

using Sum = Fold<add, 0>;
using Largest = Fold<max, -1>;
using Smallest = Fold<min, 1>;

struct Mean : Sum {
  ANE_INLINE static Vec finish(State sum, size_t count) { return sum / float(count); }
};

// Keeps the exponent apart, so that no partial product overflows or vanishes.
struct Prod {
  struct State {
    Vec fraction;
    Ints exponent;
  };
  ANE_INLINE static State start() { return {splat(1), Ints{}}; }
  ANE_INLINE static State take(State state, Vec x) {
    const Vec product = state.fraction * x;
    const Ints field = Ints(product) >> 23 & 0xff;
    const Ints excess = (field != 0) & (field != 0xff) & (field - 127);
    return {Vec(Ints(product) - excess * (1 << 23)), state.exponent + excess};
  }
  ANE_INLINE static State take(State state, Vec a, Vec b, Vec c, Vec d) {
    return take(take(state, a * b), c * d);
  }
  ANE_INLINE static Vec finish(State state, size_t) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      state.fraction[lane] = ldexpf(state.fraction[lane], state.exponent[lane]);
    }
    return state.fraction;
  }
};

template <class Reducer>
ANE_INLINE void reduce(const Operands& op, Row& result, auto value) {
  RowOf<typename Reducer::State> states;
  for (size_t s = 0; s < op.width; s += kLanes) states[s] = Reducer::start();
  size_t c = 0;
  for (; c + 4 <= op.channels; c += 4) {
    for (size_t s = 0; s < op.width; s += kLanes) {
      states[s] =
          Reducer::take(states[s], value(c, s), value(c + 1, s), value(c + 2, s), value(c + 3, s));
    }
  }
  for (; c < op.channels; ++c) {
    for (size_t s = 0; s < op.width; s += kLanes) states[s] = Reducer::take(states[s], value(c, s));
  }
  for (size_t s = 0; s < op.width; s += kLanes) result[s] = Reducer::finish(states[s], op.channels);
}

ANE_INLINE void each_column(const Operands& op, Row& result, auto value) {
  for (size_t s = 0; s < op.width; s += kLanes) result[s] = value(0, s);
}

ANE_INLINE void write_row(const Operands& op, auto value) {
  for (size_t s = 0; s < op.width; s += kLanes) store(op.out + s, value(0, s));
}

ANE_INLINE void write(const Operands& op, auto value) {
  for (size_t c = 0; c < op.channels; ++c) {
    for (size_t s = 0; s < op.width; s += kLanes) store(op.out + c * op.stride + s, value(c, s));
  }
}
