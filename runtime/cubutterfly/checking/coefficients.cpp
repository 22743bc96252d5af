// The caller's stage matrices: one for each index bit, finite, and invertible where that is needed.
#include <algorithm>
#include <cmath>

#include "checking/checking.h"
#include "error.h"

namespace cubutterfly {
namespace {

template <class Real>
bool is_finite_as(std::complex<double> z) {
  return std::isfinite(static_cast<Real>(z.real())) && std::isfinite(static_cast<Real>(z.imag()));
}

void check_range(const StageMatrix& m, const StorageInfo& storage, const std::string& name) {
  const bool is_single = storage.real->code == CUBUTTERFLY_DATA_FP32;
  require(std::ranges::all_of(m, is_single ? is_finite_as<float> : is_finite_as<double>),
          "an entry of ", name, " overflows ", storage.name);
}

StageMatrix invert(const StageMatrix& m, const std::string& name) {
  const std::complex<double> determinant = m[0] * m[3] - m[1] * m[2];
  require(determinant != 0.0 && is_finite_as<double>(determinant), name,
          " has no inverse: its determinant is ", std::abs(determinant));
  return {m[3] / determinant, -m[1] / determinant, -m[2] / determinant, m[0] / determinant};
}

}  // namespace

void check_matrices(const Descriptor& descriptor, Workload& workload) {
  for (size_t axis = 0; axis < workload.rank(); ++axis) {
    TransformAxis& checked = workload.axes[axis];
    const std::vector<StageMatrix>& given = descriptor.matrices[axis];
    const size_t stages = std::countr_zero(checked.length);
    require(given.size() == 1 || given.size() == stages, "axis ", axis, " has ", given.size(),
            " matrices; give cubutterflySetStageMatrices 1, or one for each of its ", stages,
            " stages");
    for (size_t stage = 0; stage < stages; ++stage) {
      const StageMatrix& matrix = checked.matrices.emplace_back(given[stage % given.size()]);
      const std::string name = text("matrix ", stage, " of axis ", axis);
      for (const std::complex<double> entry : matrix) {
        require(is_finite_as<double>(entry), "an entry of ", name, " is not finite");
        require(entry.imag() == 0 || workload.op->ring == Ring::kComplex, "an entry of ", name,
                " is complex, but ", workload.op->name, " is real");
      }
      if (!workload.inverse) check_range(matrix, *workload.storage, name);
      if (workload.inverse || workload.spectra != 0) {
        check_range(checked.inverse_matrices.emplace_back(invert(matrix, name)), *workload.storage,
                    "the inverse of " + name);
      }
    }
  }
}

}  // namespace cubutterfly
