#include "api/ane_product.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "cpu/kernels.h"
#include "diagnostics.h"
#include "execution/cache.h"
#include "execution/runner.h"

namespace ane {
namespace {

// Each row of A and column of B is scaled by a power of two to a norm below 2^7. No partial sum
// can then pass 2^14, well under the 2^15 at which the device's products become infinite.
constexpr int kNormExponent = 7;
// The lowering halves an operand and the result, and the device flushes what is then subnormal.
constexpr double kSmallestNormal = 0x1p-13;
constexpr double kHalfPrecision = 0x1p-11;

// The vectors that a product pairs up: the rows of A, or the columns of B.
struct Vectors {
  std::vector<Half> scaled;     // [k, count], padded with zeros
  std::vector<double> factors;  // what each was multiplied by; 0 for a vector of zeros
  std::vector<double> at_risk;  // the norm of each one's elements that may be flushed
};

// `matrix` is [k, count], so each vector is a column. Empty if an element is not finite.
std::optional<Vectors> scale_columns(const float* matrix, size_t k, size_t count, size_t padded) {
  Vectors vectors{std::vector<Half>(k * padded), std::vector<double>(count),
                  std::vector<double>(count)};
  for (size_t row = 0; row < k; ++row) {
    for (size_t at = 0; at < count; ++at)
      vectors.factors[at] += double(matrix[row * count + at]) * matrix[row * count + at];
  }
  for (double& factor : vectors.factors) {
    if (!std::isfinite(factor)) return std::nullopt;
    if (factor > 0) factor = std::ldexp(1.0, kNormExponent - 1 - std::ilogb(std::sqrt(factor)));
  }
  std::vector<float> line(count);
  for (size_t row = 0; row < k; ++row) {
    for (size_t at = 0; at < count; ++at) {
      const double value = matrix[row * count + at] * vectors.factors[at];
      vectors.at_risk[at] += std::abs(value) < kSmallestNormal ? value * value : 0;
      line[at] = float(value);
    }
    cpu::instruction_set().kernels->narrow(line.data(), &vectors.scaled[row * padded], count);
  }
  for (double& risk : vectors.at_risk) risk = std::sqrt(risk);
  return vectors;
}

std::vector<float> transposed_floats(const float* matrix, size_t rows, size_t columns) {
  std::vector<float> transposed(rows * columns);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t at = 0; at < columns; ++at)
      transposed[at * rows + row] = matrix[row * columns + at];
  }
  return transposed;
}

float exact_element(const float* a_row, const float* b_column, ProductSizes sizes) {
  double sum = 0;
  for (size_t at = 0; at < sizes.k; ++at) sum += double(a_row[at]) * b_column[at * sizes.n];
  return float(sum);
}

// Undoes the scaling of y, which is C transposed. The few elements so small that a flush could
// show in them are computed again. Gives false if they are not few.
bool unscale(const Half* y, size_t padded_m, const Vectors& rows, const Vectors& columns,
             const float* a, const float* b, float* c, ProductSizes sizes) {
  const auto [m, k, n] = sizes;
  size_t repairs_left = m * n / 8 + 1;
  for (size_t row = 0; row < m; ++row) {
    for (size_t column = 0; column < n; ++column) {
      const double factor = rows.factors[row] * columns.factors[column];
      const double value = to_float(y[column * padded_m + row]);
      const double doubt = (rows.at_risk[row] + columns.at_risk[column]) * (1 << kNormExponent);
      float& element = c[row * n + column];
      if (factor == 0) {
        element = 0;
      } else if (std::abs(value) >= std::max(doubt / kHalfPrecision, kSmallestNormal)) {
        element = float(value / factor);
      } else if (repairs_left-- > 0) {
        element = exact_element(a + row * k, b + column, sizes);
      } else {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

bool multiply_on_ane(const float* a, const float* b, float* c, ProductSizes sizes,
                     Backend backend) {
  const auto [m, k, n] = sizes;
  // Rounding M up lets one program serve many batch sizes.
  const size_t padded_m = std::bit_ceil(std::max<size_t>(m, constraints::kSeqAlignment));
  checked_shape(to_api({1, k, 1, padded_m}), bridge::chip(), "A, as [K,M]");
  const auto rows = scale_columns(transposed_floats(a, m, k).data(), k, m, padded_m);
  const auto columns = scale_columns(b, k, n, n);
  if (!rows || !columns) return false;

  // B is an input too, so a new B costs no compile.
  Graph graph;
  const TensorId operands[] = {graph.add_input("B", {k, n}, Element::kFp16),
                               graph.add_input("A", {k, padded_m}, Element::kFp16)};
  const std::vector<int32_t> transposes{1, 0};
  graph.mark_output(graph.append_op(LIBANE_OP_BMM, operands, nullptr, Bytes(transposes)));
  if (backend == Backend::kAutomatic &&
      bridge::compiles_left() <= constraints::kCompileBudget / 2 &&
      !op_cache().holds(graph, Backend::kAne)) {
    announce_fallback(Fallback::kByDesign,
                      "matrix products of new sizes leave the last half of the process's ANE "
                      "compiles to graphs (R7)");
    return false;
  }
  std::vector<Half> y(n * padded_m);
  const void* const inputs[] = {columns->scaled.data(), rows->scaled.data()};
  void* const output = y.data();
  Runner(op_cache().compile(graph, Backend::kAne)).run(inputs, &output);
  return unscale(y.data(), padded_m, *rows, *columns, a, b, c, sizes);
}

}  // namespace ane
