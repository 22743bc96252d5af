// Reductions over the channels. `take` adds one row or four, after which `count` have been
// seen. `merge` makes one state of those of all the lanes, each of which has seen `count`.

// An associative operation, which starts from zero or from an infinity of the given sign.
template <Vec (*kCombine)(Vec, Vec), int kSign>
struct Associative {
  using State = Vec;
  ANE_INLINE static State start() { return splat(kSign == 0 ? 0 : kSign * kInfinity); }
  ANE_INLINE static State take(State state, float, Vec x) { return kCombine(state, x); }
  ANE_INLINE static State take(State state, float, Vec a, Vec b, Vec c, Vec d) {
    return kCombine(state, kCombine(kCombine(a, b), kCombine(c, d)));
  }
  ANE_INLINE static State merge(State state, float) { return across_lanes<kCombine>(state); }
  ANE_INLINE static Vec finish(State state, float) { return state; }
};

ANE_INLINE Vec add(Vec a, Vec b) { return a + b; }

using Sum = Associative<add, 0>;
using Largest = Associative<max, -1>;
using Smallest = Associative<min, 1>;

struct Mean : Sum {
  ANE_INLINE static Vec finish(State sum, float count) { return sum / count; }
};

// Welford's method: each row is measured from the mean so far, so nothing large cancels.
struct Variance {
  struct State {
    Vec mean, squares;
  };
  ANE_INLINE static State start() { return {Vec{}, Vec{}}; }
  ANE_INLINE static State take(State state, float count, auto... x) {
    ((x -= state.mean), ...);
    const Vec sum = (x + ...), shift = sum * (1 / count);
    return {state.mean + shift, state.squares + ((x * (x - shift)) + ...)};
  }
  ANE_INLINE static State merge(State state, float count) {
    const Vec mean = across_lanes<add>(state.mean) / float(kLanes), offset = state.mean - mean;
    return {mean, across_lanes<add>(state.squares + count * offset * offset)};
  }
  ANE_INLINE static Vec finish(State state, float count) { return state.squares / count; }
};

// The sum of exp(x - largest), rescaled whenever the largest grows.
struct SumShiftedExp {
  struct State {
    Vec largest, sum;
  };
  ANE_INLINE static State start() { return {splat(std::numeric_limits<float>::lowest()), Vec{}}; }
  ANE_INLINE static State take(State state, float count, auto... x) {
    const Vec largest = Largest::take(state.largest, count, x...);
    return {largest, state.sum * exp(state.largest - largest) + (exp(x - largest) + ...)};
  }
  ANE_INLINE static State merge(State state, float) {
    const Vec largest = across_lanes<max>(state.largest);
    return {largest, across_lanes<add>(state.sum * exp(state.largest - largest))};
  }
  ANE_INLINE static Vec finish(State state, float) { return state.sum; }
};

// Keeps the exponent apart, so that no partial product overflows or vanishes.
struct Prod {
  struct State {
    Vec fraction;
    Ints exponent;
  };
  ANE_INLINE static State start() { return {splat(1), Ints{}}; }
  ANE_INLINE static State take(State state, float, auto... x) {
    const Vec product = state.fraction * (x * ...);
    const Ints field = Ints(product) >> 23 & 0xff;
    const Ints excess = (field != 0) & (field != 0xff) & (field - 127);
    return {Vec(Ints(product) - excess * (1 << 23)), state.exponent + excess};
  }
  ANE_INLINE static State merge(State state, float) {
    State all = start();
    for (size_t lane = 0; lane < kLanes; ++lane) {
      all = take(all, 0, splat(state.fraction[lane]));
      all.exponent += state.exponent[lane];
    }
    return all;
  }
  ANE_INLINE static Vec finish(State state, float) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      state.fraction[lane] = ldexpf(state.fraction[lane], state.exponent[lane]);
    }
    return state.fraction;
  }
};
