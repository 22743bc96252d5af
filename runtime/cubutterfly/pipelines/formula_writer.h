// Spells a program's steps in CUDA, for the functions that ends_writer.cpp lays out.
// formula_writer.cpp has the arithmetic, accesses.cpp the arrays, and loops.cpp the reductions.
#pragma once

#include "pipelines/numbers.h"

namespace cubutterfly::pipelines {

// Where the temporaries of one unit lie in shared memory. Empty if they lie in the workspace.
struct SharedTemporaries {
  std::map<size_t, uint64_t> offsets, sizes;  // in bytes
  std::map<size_t, std::vector<int64_t>> strides;
  uint64_t bytes = 0;
};

// A loop of no more terms is unrolled.
inline constexpr int64_t kUnrolledTerms = 16;

bool is_whole_loop(const Binding& binding, Step reduction);

// Whether an integer that a float cannot hold goes to an array that can. It then travels in two
// parts: the nearest float, and the rest.
bool writes_wide_integer(const Binding& binding, const Write& write);

// The body of one function. It works on a group of neighbours along one index, with `e` counting
// them, so that their accesses can be one.
class FormulaWriter {
 public:
  FormulaWriter(const Binding& binding, const Space& space, const SharedTemporaries& shared,
                Numbers& numbers)
      : binding_(binding), space_(space), shared_(shared), numbers_(numbers) {}

  std::string preamble, code;  // before the loop over the group, and inside it
  std::set<size_t> readable;   // the arrays
  bool has_value = false;      // `y` is in scope
  uint32_t members = 1;        // the threads that share each outer reduction

  bool unrolls = false;      // every loop is whole and short, and the group stays as it is in them
  std::set<Step> constants;  // indices that unrolling makes constant
  std::set<Step> shared_divisions;  // which go through the `divisions` in scope

  void name(Step step, std::string variable) { names_[step] = std::move(variable); }
  // A step that is the same for the whole group. So are those of the `needed` that follow from it.
  void name_steady(Step step, std::string variable, const std::vector<Step>& needed);
  // A step that rises by 1 along the group, from a multiple of its size.
  void name_rising(Step step, const std::string& first);
  void run_along(Step index, const std::string& first, std::string group,
                 std::string further = "0");

  // See presumptions.cpp. Another writer gives the test of what this one has presumed.
  void presume_inside(const std::vector<Step>& results);
  const std::set<Step>& presumed() const { return presumed_; }
  std::string test_of(const std::set<Step>& presumptions);

  std::string value(Step step);
  // The real and imaginary parts that `write` takes.
  Both<std::string> parts_of(const Write& write);
  void write(const Write& write, std::string_view also_needs);
  void write(const Write& write, std::string_view also_needs, const std::string& real,
             const std::string& imaginary);

  // Of a reduction: the type that takes its terms, and where its index starts and ends.
  std::string total_type(Step step) const;
  Both<std::string> bounds_of(Step step);
  std::string element_type(size_t array) const;

 private:
  // A subscript as slope * the running index + constant + some multiple of `multiple`.
  struct Line {
    int64_t slope = 0, constant = 0, multiple = 16;
  };

  std::string define(Step step, const std::string& type, const std::string& expression);
  std::string integer(Step step);
  std::string quotient(Step step, const std::string& type);
  std::string real(Step step);
  std::string residue(Step step);
  std::string power(Step step);
  std::string branch(Step step);
  std::string read(Step step);
  std::string reduction(Step step);
  std::string unrolled_reduction(Step step);
  FormulaWriter within_loop(Step index) const;
  std::string start_of(size_t array, std::string_view qualifier);
  std::string pointer(const Element& element, std::string_view qualifier);
  std::string turn(Step step);
  Step simplified(Step step) const;
  bool is_presumed_true(Step condition) const;
  bool is_zero(Step step) const;
  std::string known_part(Step step, int64_t stride = 1);
  std::optional<size_t> running_axis(const Element& element) const;
  const std::vector<int64_t>& strides_of(size_t array) const {
    return is_in_shared(array) ? shared_.strides.at(array) : binding_.arrays[array].strides;
  }
  std::optional<Line> line_of(Step step);
  std::optional<Line> run_of(const Element& element);
  bool is_in_shared(size_t array) const { return shared_.offsets.contains(array); }
  bool varies(Step step) const;

  const Binding& binding_;
  const Space& space_;
  const SharedTemporaries& shared_;
  Numbers& numbers_;
  std::map<Step, std::string> names_;
  std::map<Step, std::optional<Line>> lines_;
  std::set<Step> presumed_, steady_;
  std::optional<Step> running_;
  std::string first_, further_, group_ = "1", member_ = "e";
  std::string term_;  // the variable of the unrolled loop that this writer is in
  std::shared_ptr<size_t> work_ = std::make_shared<size_t>();  // shared with nested writers
};

}  // namespace cubutterfly::pipelines
