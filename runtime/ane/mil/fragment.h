// The MIL of one op, before it has names or a place in a program.
#pragma once

#include <stdexcept>

#include "graph/node.h"

namespace ane::mil {

using Dims = std::vector<size_t>;

// A tensor as it lies on the device: [1, C, 1, S] with S padded. The padding may hold anything.
inline Dims device_dims(Shape shape) {
  return {1, shape.channels, 1, constraints::padded_seq(shape.seq)};
}

// The op, with these sizes and weights, has no safe MIL.
struct Inexpressible : std::runtime_error {
  using runtime_error::runtime_error;
};

// The result of a statement of the same fragment.
struct Value {
  size_t index;
};

struct Argument {
  const char* name;
  Value value;
};

struct Statement {
  enum class Role { kInput, kLiteral, kBlob, kOp };

  Role role;
  const char* element = "fp16";
  Dims dims = {};         // empty for a scalar
  std::string text = {};  // the literal, or the op
  std::vector<Argument> arguments = {};
  std::vector<Half> blob = {};

  size_t bytes() const;
};

class Fragment {
 public:
  // Lowers a checked node, or throws Inexpressible.
  Fragment(const Node& node, const constraints::Chip& chip);

  // The node's inputs come first, and its output is last.
  const std::vector<Statement>& statements() const { return statements_; }
  size_t weight_bytes() const;
  // The most that its results, the output among them, take at one time.
  size_t peak_bytes() const;

  Value input(size_t index) const { return {index}; }
  // A [C] or [C,S] field of the node's weights.
  Value weight(size_t field);
  Value blob(Dims dims, std::vector<Half> elements);
  Value scalar(double value);
  Value flag(bool value);
  Value integer(int value);
  Value integers(const Dims& values);
  Value text(std::string_view value);

  using Arguments = std::initializer_list<Argument>;
  Value emit(const char* op, Arguments arguments, Dims dims);
  // These three work out the result's shape: broadcast, boolean, and reduced over the channels.
  Value apply(const char* op, Arguments arguments);
  Value compare(const char* op, Arguments arguments);
  Value reduce(const char* op, Arguments arguments);

  // Each of these emits nothing if it would change nothing.
  Value reshape(Value value, const Dims& dims);
  Value crop(Value value, const Dims& dims);
  Value pad(Value value, const Dims& before, const Dims& dims);
  // An op that mixes columns takes its inputs without their padding, and pads its output.
  Value unpadded_input(size_t index);
  Value padded_output(Value value);

 private:
  Value add(Statement statement);
  Value lower();
  Dims broadcast(Arguments arguments) const;
  Value select(Argument cond, Argument a, Argument b);

  const Node& node_;
  std::vector<Statement> statements_;
};

// The kinds that have no formula.
Value lower_contraction(Fragment& mil, const Node& node);
Value lower_attention(Fragment& mil, const Node& node);
Value lower_piecewise(Fragment& mil, const Node& node);
Value lower_layout(Fragment& mil, const Node& node);
Value lower_concatenation(Fragment& mil, const Node& node);

std::string join(const Dims& dims);

}  // namespace ane::mil
