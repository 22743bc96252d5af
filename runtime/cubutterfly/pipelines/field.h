// The field of a modular pipeline's plan, and the residues that are constants of that plan.
#pragma once

#include "descriptor.h"

namespace cubutterfly::pipelines {

class Binding;

class Field {
 public:
  // Refuses anything but one odd prime, and a scalar that has no value.
  Field(const Binding& binding, const Descriptor& descriptor);

  const FieldInfo* const named;  // null for a bare modulus
  const Natural prime;
  const StorageInfo* const type;  // in which its residues are computed

  // Of a step that `is_constant`.
  Natural value(Step step) const;
  // The same for one that is divided by. Refuses 0.
  Natural divisor(Step step) const;

  bool can_keep(const StorageInfo& stored, bool is_read) const;

  // The headers that define the kernels' type for a residue, and that type.
  std::string includes() const;
  std::string cuda_type() const;

 private:
  Natural work_out(const Node& node) const;

  const Binding& binding_;
  mutable std::map<Step, Natural> values_;
};

}  // namespace cubutterfly::pipelines
