// What the functions of one pipeline's ends share, and the beginnings of their bodies.
#pragma once

#include "pipelines/formula_writer.h"

namespace cubutterfly::pipelines {

using Digits = std::vector<Numbers::Digit>;

class Bodies {
 public:
  Bodies(const Binding& binding, const Space& space);

  const Binding& binding;
  const Space& space;
  const SharedTemporaries shared;
  Numbers numbers;

  std::set<size_t> inputs() const;

  // It may read the inputs, and knows no index.
  FormulaWriter plain();

  // It knows every coordinate of `at`, and runs along the last transformed axis.
  FormulaWriter at_end(int end, Step running, const std::string& group = "Group");

  // Names the index after the digit.
  Numbers::Digit digit_of(FormulaWriter& body, Step index) const;

  // Of a sliding space: the digit `chunk`, and that chunk's first quotient.
  Numbers::Digit chunk_digit() const { return {"chunk", space.sliding->chunks, false}; }
  std::string first_quotient();

 private:
  Numbers::Digit digit_of(FormulaWriter& body, const Coordinate& coordinate, int end) const;
};

// The body's preamble, and its code for each `e` of the group.
std::string over_group(const FormulaWriter& body, std::string_view group);

// The same, with what its `shared_divisions` need.
std::string with_divisions(const FormulaWriter& body, std::string_view group);

std::vector<Step> reductions_in(const Binding& binding, const std::vector<Step>& results);

}  // namespace cubutterfly::pipelines
