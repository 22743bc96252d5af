// The built-in matrix product. A is read where it lies, and B through a panel that stays in L1.

constexpr size_t kPanelVectors = 2;
constexpr size_t kPanelWidth = kPanelVectors * kLanes;
constexpr size_t kPanelDepth = 24 * 1024 / sizeof(float) / kPanelWidth;
constexpr size_t kTileRows = kRegisters * 3 / 8;
// The rows of A that stay in L2 while the panels go by.
constexpr size_t kBlockRows = 512 * 1024 / sizeof(float) / kPanelDepth / kTileRows * kTileRows;

struct Panel {
  Vec rows[kPanelDepth][kPanelVectors];
  size_t depth, width;
};

void pack(Panel& panel, const float* b, size_t stride) {
  for (size_t k = 0; k < panel.depth; ++k) {
    if (panel.width == kPanelWidth) {
      std::memcpy(panel.rows[k], b + k * stride, sizeof panel.rows[k]);
    } else {
      std::memset(panel.rows[k], 0, sizeof panel.rows[k]);
      std::memcpy(panel.rows[k], b + k * stride, panel.width * sizeof(float));
    }
  }
}

[[gnu::noinline]] void add_part(float* out, Vec sum, size_t lanes, bool accumulate) {
  for (size_t lane = 0; lane < lanes; ++lane) out[lane] = sum[lane] + (accumulate ? out[lane] : 0);
}

template <size_t kRows, size_t kVectors>
void multiply_tile(const Product& p, const float* a, const Panel& panel, float* c,
                   bool accumulate) {
  Vec sums[kRows][kVectors] = {};
  for (size_t k = 0; k < panel.depth; ++k) {
#pragma GCC unroll 16
    for (size_t row = 0; row < kRows; ++row) {
      const float factor = a[row * p.a_stride + k];
#pragma GCC unroll 2
      for (size_t v = 0; v < kVectors; ++v) sums[row][v] += factor * panel.rows[k][v];
    }
  }
#pragma GCC unroll 16
  for (size_t row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
    for (size_t v = 0; v < kVectors; ++v) {
      float* out = c + row * p.c_stride + v * kLanes;
      const Vec sum = sums[row][v];
      if ((v + 1) * kLanes <= panel.width) {
        store(out, accumulate ? load(out) + sum : sum);
      } else {
        add_part(out, sum, panel.width - v * kLanes, accumulate);
      }
    }
  }
}

template <size_t kVectors>
void multiply_panel(const Product& p, size_t rows, const float* a, const Panel& panel, float* c,
                    bool accumulate) {
  size_t row = 0;
  for (; row + kTileRows <= rows; row += kTileRows) {
    multiply_tile<kTileRows, kVectors>(p, a + row * p.a_stride, panel, c + row * p.c_stride,
                                       accumulate);
  }
  for (; row < rows; ++row) {
    multiply_tile<1, kVectors>(p, a + row * p.a_stride, panel, c + row * p.c_stride, accumulate);
  }
}

void multiply(const Product& p) {
  Panel panel;
  for (size_t row = 0; row < p.m; row += kBlockRows) {
    for (size_t k = 0; k < p.k; k += kPanelDepth) {
      for (size_t column = 0; column < p.n; column += kPanelWidth) {
        panel.depth = std::min(kPanelDepth, p.k - k);
        panel.width = std::min(kPanelWidth, p.n - column);
        pack(panel, p.b + k * p.b_stride + column, p.b_stride);
        const auto sweep = panel.width > kLanes ? multiply_panel<kPanelVectors> : multiply_panel<1>;
        sweep(p, std::min(kBlockRows, p.m - row), p.a + row * p.a_stride + k, panel,
              p.c + row * p.c_stride + column, k > 0);
      }
    }
  }
}
