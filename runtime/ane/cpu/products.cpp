#include "cpu/products.h"

#include "cpu/threads.h"

namespace ane::cpu {
namespace {

// Blocks bound the scratch, and are large enough for BLAS to spread the cost of its packing.
constexpr size_t kMaxBlockRows = 2048, kMaxBlockColumns = 512;

// Gives each thread some of the rows or some of the columns, whichever there are more of.
template <class Body>
void share_out(size_t threads, size_t rows, size_t depth, size_t columns, const Body& body) {
  const double work = double(rows) * double(depth) * double(columns) / 8;
  const size_t longer = std::max(rows, columns);
  in_parallel(threads, longer, kWidthStep, work, [&](Share share) {
    if (rows >= columns) return body(share, Share{share.thread, 0, columns});
    body(Share{share.thread, 0, rows}, share);
  });
}

}  // namespace

HalfProduct::HalfProduct(const Half* weights, std::vector<float> bias, size_t rows, size_t depth,
                         size_t columns)
    : multiply_(columns),
      weights_(rows * depth),
      bias_(std::move(bias)),
      rows_(rows),
      depth_(depth),
      columns_(columns),
      block_rows_(std::min(rows, kMaxBlockRows)),
      block_columns_(std::min(columns, kMaxBlockColumns)) {
  multiply_.kernels.widen(weights, weights_.data(), weights_.size());
  bias_.resize(rows);
}

size_t HalfProduct::scratch_bytes() const {
  return (depth_ + block_rows_) * block_columns_ * sizeof(float);
}

void HalfProduct::run(const Half* x, Half* y, const Context& context) const {
  share_out(multiply_.callers(context.threads), rows_, depth_, columns_,
            [&](Share rows, Share columns) {
              float* const wide_x = context.scratch_of<float>(rows.thread);
              float* const sums = wide_x + depth_ * block_columns_;
              for (size_t column = columns.begin; column < columns.end; column += block_columns_) {
                const size_t width = std::min(block_columns_, columns.end - column);
                for (size_t k = 0; k < depth_; ++k)
                  multiply_.kernels.widen(x + k * columns_ + column, wide_x + k * width, width);
                for (size_t row = rows.begin; row < rows.end; row += block_rows_) {
                  const size_t height = std::min(block_rows_, rows.end - row);
                  multiply_({height, width, depth_, &weights_[row * depth_], depth_, wide_x, width,
                             sums, width});
                  for (size_t n = 0; n < height; ++n) {
                    multiply_.kernels.narrow(sums + n * width, bias_[row + n],
                                             y + (row + n) * columns_ + column, width);
                  }
                }
              }
            });
}

void multiply_floats(const Product& p) {
  const Multiplier multiply(p.n);
  share_out(multiply.callers(thread_count()), p.m, p.k, p.n, [&](Share rows, Share columns) {
    multiply({rows.size(), columns.size(), p.k, p.a + rows.begin * p.a_stride, p.a_stride,
              p.b + columns.begin, p.b_stride, p.c + rows.begin * p.c_stride + columns.begin,
              p.c_stride});
  });
}

}  // namespace ane::cpu
