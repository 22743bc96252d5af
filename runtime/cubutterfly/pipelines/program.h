// A pipeline's rendered form, which generator/pipelines/program.py describes.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalog_types.h"
#include "pipelines/table_types.h"

namespace cubutterfly::pipelines {

using Step = size_t;  // a node's number

struct Node {
  bool is_integer;
  std::string op, word;
  std::vector<Step> arguments;
  std::set<Step> indices{};  // that it depends on
  bool has_data = false, has_scalars = false;
  bool is_constant = false;  // no integer, and made only of scalars and sizes

  bool is_size() const { return is_integer && indices.empty() && !has_data && !has_scalars; }
  bool is_read() const { return op == "read" || op == "read_imag"; }
  bool is_reduction() const { return op == "sum" || op == "amax" || op == "amin"; }
  bool is_turn() const { return op == "cos_turn" || op == "sin_turn"; }
  bool is_comparison() const { return op == "lt" || op == "le" || op == "eq" || op == "ne"; }
};

enum class Role { kInput, kOutput, kTemporary };

struct Array {
  std::string name;
  Role role;
  bool is_complex, is_residue;
  const FixedType* fixed;  // null if the caller chooses
  bool is_batched;
  std::vector<Step> extents;
};

struct Axis {
  Step length, loaded, between, stored;
};

using Pair = std::array<Step, 2>;

// An element that is read or written where a condition holds.
struct Element {
  size_t array;
  Step condition;
  std::vector<Step> subscripts;
};

struct Write : Element {
  Pair value;
};

struct Program {
  std::string name;
  const OperatorInfo* op = nullptr;
  bool inverse = false;
  std::vector<Node> nodes;
  std::vector<Array> arrays;  // the inputs, then the outputs, then the temporaries
  std::vector<std::pair<Step, std::string>> requirements;
  std::vector<Step> rows, scalars;
  std::vector<Axis> axes;
  std::vector<Step> twists;  // none, or for each axis the ratio of a factor that the twiddles take
  Pair load{};
  std::optional<Pair> between;
  std::vector<Write> stores, reductions;

  bool is_modular() const { return op->ring == Ring::kModular; }

  // Both raise an error that lists the names. `kind` is `size` or `scalar`.
  size_t array_named(std::string_view name) const;
  Step step_named(std::string_view kind, std::string_view name) const;

  Element element_of(const Node& read) const;
};

// Refuses any text that the later steps could not take safely.
std::shared_ptr<const Program> parse_program(std::string_view text);
std::shared_ptr<const Program> built_in_program(std::string_view name);

}  // namespace cubutterfly::pipelines
