// The built-in matrix products. They widen their operands as they go, a block at a time:
//
//   a block of A, in L2          a panel of B, in L1      a tile of sums, in registers
//   [kBlockRows x kPanelDepth] x [kPanelDepth x 2 Vec] -> [kTileRows x 2 Vec]

constexpr size_t kPanelVectors = 2;
constexpr size_t kPanelWidth = kPanelVectors * kLanes;
constexpr size_t kPanelDepth = std::min(kBlockDepth, 24 * 1024 / sizeof(float) / kPanelWidth);
constexpr size_t kTileRows = kRegisters * 3 / 8;
constexpr size_t kCacheLine = 64;
static_assert(kBlockRows % kTileRows == 0 && kBlockColumns % kPanelWidth == 0);

// The size of nearly equal parts that are multiples of `step`, and at most `most`.
ANE_INLINE size_t even_part(size_t total, size_t most, size_t step) {
  const size_t parts = (total + most - 1) / most;
  return ((total + parts - 1) / parts + step - 1) / step * step;
}

struct Tile {
  const float* a;
  size_t a_stride;
  const float* panel;
  size_t depth;
  float* sums;
  size_t sums_stride;
  bool accumulates;
};

template <size_t kRows, size_t kVectors>
[[gnu::noinline]] void multiply_tile(const Tile& tile) {
  Vec sums[kRows][kVectors] = {};
  const float* rows[kRows];
#pragma GCC unroll 16
  for (size_t row = 0; row < kRows; ++row) {
    rows[row] = tile.a + row * tile.a_stride;
    __builtin_prefetch(tile.sums + row * tile.sums_stride);
    __builtin_prefetch(tile.sums + row * tile.sums_stride + kVectors * kLanes - 1);
  }
  const float* panel = tile.panel;
  const size_t depth = tile.depth;
#pragma GCC unroll 4
  for (size_t k = 0; k < depth; ++k, panel += kPanelWidth) {
#pragma GCC unroll 16
    for (size_t row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
      for (size_t v = 0; v < kVectors; ++v) sums[row][v] += rows[row][k] * load(panel + v * kLanes);
    }
  }
  float* const out = tile.sums;
  const size_t stride = tile.sums_stride;
  const bool accumulates = tile.accumulates;
#pragma GCC unroll 16
  for (size_t row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
    for (size_t v = 0; v < kVectors; ++v) {
      float* const place = out + row * stride + v * kLanes;
      store(place, accumulates ? load(place) + sums[row][v] : sums[row][v]);
    }
  }
}

// Asks for a block of a matrix a little at a time, so that memory works while the tiles do.
class Lookahead {
 public:
  Lookahead() = default;
  ANE_INLINE Lookahead(const Matrix& matrix, size_t rows, size_t columns, size_t calls)
      : line_(static_cast<const std::byte*>(matrix.data)),
        stride_(matrix.stride * bytes_of(matrix.stored)),
        bytes_((matrix.transposed ? rows : columns) * bytes_of(matrix.stored)),
        left_(matrix.transposed ? columns : rows),
        each_call_((left_ + calls - 1) / calls) {}

  ANE_INLINE void fetch_some() {
    for (size_t taken = 0; taken < each_call_ && left_ > 0; ++taken) {
      for (size_t at = 0; at < bytes_; at += kCacheLine) __builtin_prefetch(line_ + at, 0, 2);
      __builtin_prefetch(line_ + bytes_ - 1, 0, 2);
      if (--left_ > 0) line_ += stride_;
    }
  }

 private:
  const std::byte* line_ = nullptr;
  size_t stride_ = 0, bytes_ = 0, left_ = 0, each_call_ = 0;
};

template <size_t kVectors, size_t kRows = kTileRows>
void multiply_panel(Tile tile, size_t rows, Lookahead& next_a, Lookahead& next_b) {
  for (; rows >= kRows; rows -= kRows) {
    next_a.fetch_some();
    next_b.fetch_some();
    multiply_tile<kRows, kVectors>(tile);
    tile.a += kRows * tile.a_stride;
    tile.sums += kRows * tile.sums_stride;
  }
  if constexpr (kRows > 1)
    multiply_panel<kVectors, std::bit_floor(kRows - 1)>(tile, rows, next_a, next_b);
}

// At most kBlockRows by kBlockColumns. Patches are read from `first_column` on.
void multiply_block(const Gemm& p, size_t first_column, float* scratch) {
  alignas(kCacheLine) float panel[kPanelDepth * kPanelWidth + kLanes];
  const size_t step = even_part(p.k, kPanelDepth, kLanes), tiles = (p.m - 1) / kTileRows + 1;
  const size_t panels = (p.n - 1) / kPanelWidth + 1, ahead_panels = std::min(panels, size_t{3});
  const size_t ahead_from = (panels - ahead_panels) * kPanelWidth;
  const bool sums_in_place = p.c_stored == Stored::kFp32 && p.n % kLanes == 0 && !p.addend.data;
  float* const sums = sums_in_place ? static_cast<float*>(p.c) : scratch + p.m * kBlockDepth;
  const size_t sums_stride = sums_in_place ? p.c_stride : sums_stride_of(p.n);

  for (size_t k = 0; k < p.k; k += step) {
    const size_t depth = std::min(step, p.k - k);
    Matrix a = p.a.from(0, k);
    if (a.stored != Stored::kFp32 || a.transposed || p.n > 4 * kPanelWidth) {
      widen_block(a, p.m, depth, scratch, step);
      a = {scratch, Stored::kFp32, step};
    }
    Lookahead next_a;
    for (size_t column = 0; column < p.n; column += kPanelWidth) {
      // Any earlier, and the next block of A would crowd this one out of L2 for longer.
      if (column == ahead_from && k + depth < p.k) {
        next_a = {p.a.from(0, k + depth), p.m, std::min(step, p.k - k - depth),
                  tiles * ahead_panels};
      }
      const size_t width = std::min(kPanelWidth, p.n - column);
      if (width % kLanes) std::fill_n(panel, depth * kPanelWidth, 0.0f);
      Lookahead next_b;
      if (p.patches) {
        gather_patches(*p.patches, k, depth, first_column + column, width, panel, kPanelWidth);
      } else {
        widen_block(p.b.from(k, column), depth, width, panel, kPanelWidth);
        const bool wraps = column + width == p.n;
        const size_t next_k = wraps ? k + depth : k, next_column = wraps ? 0 : column + width;
        if (next_k < p.k) {
          next_b = {p.b.from(next_k, next_column), std::min(step, p.k - next_k),
                    std::min(kPanelWidth, p.n - next_column), tiles};
        }
      }
      const Tile tile{static_cast<const float*>(a.data),
                      a.stride,
                      panel,
                      depth,
                      sums + column,
                      sums_stride,
                      k > 0};
      (width > kLanes ? multiply_panel<kPanelVectors> : multiply_panel<1>)(tile, p.m, next_a,
                                                                           next_b);
    }
  }
  if (!sums_in_place) finish(p, sums, sums_stride);
}

void multiply(const Gemm& p, float* scratch) {
  const size_t rows = even_part(p.m, kBlockRows, kTileRows);
  const size_t columns = even_part(p.n, kBlockColumns, kPanelWidth);
  for (size_t row = 0; row < p.m; row += rows) {
    for (size_t column = 0; column < p.n; column += columns) {
      const Gemm block =
          p.part(row, std::min(rows, p.m - row), column, std::min(columns, p.n - column));
      multiply_block(block, column, scratch);
    }
  }
}

// x times each of some lines, which are `gap` lines apart.
template <size_t kCount, class T>
ANE_INLINE void dot_lines(const float* x, const Lines<T>& b, size_t first, size_t gap, size_t depth,
                          float* out) {
  const T* lines[kCount];
#pragma GCC unroll 4
  for (size_t line = 0; line < kCount; ++line)
    lines[line] = b.data + (first + line * gap) * b.stride;
  Vec sums[kCount][2] = {};
  size_t k = 0;
  for (; k + 2 * kLanes <= depth; k += 2 * kLanes) {
#pragma GCC unroll 4
    for (size_t line = 0; line < kCount; ++line) {
      sums[line][0] += load(x + k) * load(lines[line] + k);
      sums[line][1] += load(x + k + kLanes) * load(lines[line] + k + kLanes);
    }
  }
#pragma GCC unroll 4
  for (size_t line = 0; line < kCount; ++line) {
    float total = sum_of_lanes(sums[line][0] + sums[line][1]);
    for (size_t at = k; at < depth; ++at) total += x[at] * wide(lines[line][at]);
    out[first + line * gap] = b.scaled(total, first + line * gap);
  }
}

// B passes through once, and its bytes decide the time. One core reads memory fastest as a few long
// streams that are far apart: 18 GB/s against 10 for neighbouring lines, on a Zen 3.
template <class T>
void dots_as(const Gemm& p, float* scratch) {
  constexpr size_t kStreams = 4;
  const size_t width = std::min(kDotColumns, p.n);
  float* const a = scratch + p.m * width;
  widen_block(p.a, p.m, p.k, a, p.k);
  for (size_t column = 0; column < p.n; column += width) {
    const Gemm block = p.part(0, p.m, column, std::min(width, p.n - column));
    const Lines<T> b = lines_of<T>(block.b);
    const size_t gap = block.n / kStreams;
    for (size_t line = 0; line < gap; ++line) {
      for (size_t row = 0; row < p.m; ++row)
        dot_lines<kStreams>(a + row * p.k, b, line, gap, p.k, scratch + row * width);
    }
    for (size_t line = gap * kStreams; line < block.n; ++line) {
      for (size_t row = 0; row < p.m; ++row)
        dot_lines<1>(a + row * p.k, b, line, 0, p.k, scratch + row * width);
    }
    finish(block, scratch, width);
  }
}

void dots(const Gemm& p, float* scratch) {
  (p.b.stored == Stored::kFp16   ? dots_as<Half>
   : p.b.stored == Stored::kInt8 ? dots_as<int8_t>
                                 : dots_as<float>)(p, scratch);
}
