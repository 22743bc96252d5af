// Moves blocks of matrices between their stored types and fp32.

ANE_INLINE float wide(float value) { return value; }
ANE_INLINE float wide(Half value) { return to_float(value); }
ANE_INLINE float wide(int8_t value) { return value; }
ANE_INLINE void put(float* out, float value) { *out = value; }
ANE_INLINE void put(Half* out, float value) { *out = to_half(value); }

ANE_INLINE float sum_of_lanes(Vec x) { return across_lanes<add>(x)[0]; }

template <class T>
struct Lines {
  const T* data;
  size_t stride;
  const float* scales;

  ANE_INLINE auto scaled(auto values, size_t line) const {
    if constexpr (std::is_same_v<T, int8_t>) return values * scales[line];
    return values;
  }
  ANE_INLINE Vec vector(size_t line, size_t at) const {
    return scaled(load(data + line * stride + at), line);
  }
  ANE_INLINE float element(size_t line, size_t at) const {
    return scaled(wide(data[line * stride + at]), line);
  }
};

template <class T>
ANE_INLINE Lines<T> lines_of(const Matrix& matrix) {
  return {static_cast<const T*>(matrix.data), matrix.stride, matrix.scales};
}

template <class T>
void copy_lines(const Lines<T> in, size_t lines, size_t count, float* out, size_t out_stride) {
  const size_t whole = count / kLanes * kLanes;
  for (size_t line = 0; line < lines; ++line, out += out_stride) {
    for (size_t at = 0; at < whole; at += kLanes) store(out + at, in.vector(line, at));
    for (size_t at = whole; at < count; ++at) out[at] = in.element(line, at);
  }
}

// Swaps one bit of the row's number with that bit of the lane's. Doing so for each bit transposes.
template <size_t kBit, size_t... kLane>
ANE_INLINE void swap_bit(Vec (&square)[kLanes], std::index_sequence<kLane...> lanes) {
#pragma GCC unroll 16
  for (size_t row = 0; row < kLanes; ++row) {
    if (row & kBit) continue;
    const Vec x = square[row], y = square[row | kBit];
    square[row] = Vec{(kLane & kBit ? y[kLane & ~kBit] : x[kLane])...};
    square[row | kBit] = Vec{(kLane & kBit ? y[kLane] : x[kLane | kBit])...};
  }
  if constexpr (kBit > 1) swap_bit<kBit / 2>(square, lanes);
}

// Each line becomes a column of `out`.
template <class T, class Out>
void transpose_lines(const Lines<T> in, size_t lines, size_t count, Out* out, size_t out_stride) {
  const size_t whole_lines = lines / kLanes * kLanes, whole = count / kLanes * kLanes;
  for (size_t first = 0; first < whole_lines; first += kLanes) {
    for (size_t at = 0; at < whole; at += kLanes) {
      Vec square[kLanes];
#pragma GCC unroll 16
      for (size_t row = 0; row < kLanes; ++row) square[row] = in.vector(first + row, at);
      swap_bit<kLanes / 2>(square, std::make_index_sequence<kLanes>());
#pragma GCC unroll 16
      for (size_t row = 0; row < kLanes; ++row)
        store(out + (at + row) * out_stride + first, square[row]);
    }
  }
  for (size_t line = 0; line < lines; ++line) {
    for (size_t at = line < whole_lines ? whole : 0; at < count; ++at)
      put(out + at * out_stride + line, in.element(line, at));
  }
}

template <class T>
void widen_as(const Matrix& in, size_t rows, size_t columns, float* out, size_t out_stride) {
  if (in.transposed) return transpose_lines(lines_of<T>(in), columns, rows, out, out_stride);
  copy_lines(lines_of<T>(in), rows, columns, out, out_stride);
}

void widen_block(const Matrix& in, size_t rows, size_t columns, float* out, size_t out_stride) {
  const auto widen = in.stored == Stored::kFp16   ? widen_as<Half>
                     : in.stored == Stored::kInt8 ? widen_as<int8_t>
                                                  : widen_as<float>;
  widen(in, rows, columns, out, out_stride);
}

// With a count that is known, the offsets stay in registers.
template <size_t kKnownCount>
void copy_pieces(const float* image, const size_t* taps, size_t rows, const size_t* __restrict from,
                 const size_t* __restrict to, size_t count, float* out, size_t out_stride) {
  for (size_t row = 0; row < rows; ++row, out += out_stride) {
    const float* const source = image + taps[row];
    for (size_t piece = 0; piece < (kKnownCount ? kKnownCount : count); ++piece)
      store(out + to[piece], load(source + from[piece]));
  }
}

// Each row of `out` may get up to a vector more than `columns`, so the rows are written in order.
void gather_patches(const Patches& patches, size_t first_row, size_t rows, size_t first_column,
                    size_t columns, float* out, size_t out_stride) {
  // The vectors that make up a row are the same for all rows, so they are worked out once.
  constexpr size_t kBatch = 32;
  for (size_t column = 0; column < columns;) {
    size_t from[kBatch], to[kBatch], count = 0;
    for (; count < kBatch && column < columns; ++count) {
      const size_t place = first_column + column, along = place % patches.width;
      from[count] = place / patches.width * patches.pitch + along;
      to[count] = column;
      column += std::min(kLanes, patches.width - along);
    }
    const auto copy = count == 2 ? copy_pieces<2> : count == 3 ? copy_pieces<3> : copy_pieces<0>;
    copy(patches.image, patches.taps + first_row, rows, from, to, count, out, out_stride);
  }
}

template <class Out>
void finish_as(const Gemm& p, const float* sums, size_t stride) {
  const size_t columns = p.n, whole = columns / kLanes * kLanes;
  for (size_t row = 0; row < p.m; ++row, sums += stride) {
    Out* const out = static_cast<Out*>(p.c) + row * p.c_stride;
    const Half* const addend = p.addend.from(row, 0).data;
    if (addend && p.addend.column_stride) {
      for (size_t at = 0; at < whole; at += kLanes)
        store(out + at, load(sums + at) + load(addend + at));
      for (size_t at = whole; at < columns; ++at) put(out + at, sums[at] + wide(addend[at]));
    } else {
      const float bias = addend ? wide(*addend) : 0;
      for (size_t at = 0; at < whole; at += kLanes) store(out + at, load(sums + at) + bias);
      for (size_t at = whole; at < columns; ++at) put(out + at, sums[at] + bias);
    }
  }
}

void finish(const Gemm& p, const float* sums, size_t stride) {
  (p.c_stored == Stored::kFp16 ? finish_as<Half> : finish_as<float>)(p, sums, stride);
}

// A square at a time, so that each cache line is touched once whatever the strides.
void transpose(const Half* in, size_t in_stride, Half* out, size_t out_stride, size_t rows,
               size_t columns) {
  constexpr size_t kSide = 32;
  for (size_t row = 0; row < rows; row += kSide) {
    for (size_t column = 0; column < columns; column += kSide) {
      transpose_lines(Lines<Half>{in + row * in_stride + column, in_stride, nullptr},
                      std::min(kSide, rows - row), std::min(kSide, columns - column),
                      out + column * out_stride + row, out_stride);
    }
  }
}
