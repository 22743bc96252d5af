// Joins the fragments of one dispatch into a MIL program.
#pragma once

#include <unordered_map>

#include "bridge/bridge.h"
#include "mil/fragment.h"

namespace ane::mil {

struct Blob {
  std::string file;
  std::vector<Half> elements;
};

struct Program {
  std::string text;
  std::vector<Blob> blobs;  // one tensor a file (R20)
  std::vector<bridge::Port> inputs, outputs;
};

// Keeps the numbers in names to six digits, so that their sorted order is the declared one (R5).
inline constexpr size_t kMaxStatements = 100'000;

class Writer {
 public:
  // With `lone_moves`, every port passes through a `mul` by 1, since a program cannot consist of
  // reshapes and slices alone (R17).
  explicit Writer(bool lone_moves) : lone_moves_(lone_moves) {}

  void add_input(TensorId id, Shape shape);
  void add_op(TensorId id, const Node& node, const Fragment& fragment);
  // In the order of their ops.
  void add_output(TensorId id, Shape shape);
  Program finish() &&;

 private:
  std::string name_for(std::string_view role);
  std::string define(const Statement& statement, const std::vector<std::string>& names);
  std::string literal(const Statement& statement);
  std::string times_one(const std::string& name, Shape shape);

  bool lone_moves_;
  size_t named_ = 0;
  std::string parameters_, body_;
  std::unordered_map<TensorId, std::string> tensors_;
  std::unordered_map<std::string, std::string> literals_;
  Program program_;
};

}  // namespace ane::mil
