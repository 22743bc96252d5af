#include "pipelines/program.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "catalog_tables.h"
#include "error.h"
#include "pipeline_tables.h"

namespace cubutterfly::pipelines {
namespace {

constexpr size_t kMaxTextBytes = 1 << 20, kMaxWrites = 64;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf", kBlanks = " \t\r";

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {
    require(text.size() <= kMaxTextBytes, "a pipeline's text is past the limit of ", kMaxTextBytes,
            " bytes");
    if (rest_.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
  }

  Program parse() && {
    expect(next_line() == "pipeline",
           "it does not begin with `pipeline`, as what `opwright render` prints does");
    const int64_t version = integer(word());
    require(version == kVersion, "the pipeline has format ", version, ", but this release reads ",
            kVersion, "; render its spec again");
    program_.name = name();
    for (std::string_view key; (key = next_line()) != "end";) {
      read_record(key);
      expect(line_.empty(), "it has too many words");
    }
    check_whole();
    return std::move(program_);
  }

 private:
  void expect(bool holds, const char* cause) const {
    require(holds, "line ", number_, " of the pipeline's text is damaged: ", cause);
  }

  // Text that is pasted into a program gains indents and empty lines.
  std::string_view next_line() {
    do {
      ++number_;
      expect(!rest_.empty(), "the text is cut short");
      line_ = rest_.substr(0, rest_.find('\n'));
      rest_.remove_prefix(std::min(rest_.size(), line_.size() + 1));
      line_ = line_.substr(0, line_.find_last_not_of(kBlanks) + 1);
    } while (line_.empty());
    line_.remove_prefix(line_.find_first_not_of(kBlanks));
    return word();
  }

  std::string_view word() {
    const std::string_view first = line_.substr(0, line_.find(' '));
    expect(!first.empty(), "a word is missing");
    line_.remove_prefix(std::min(line_.size(), first.size() + 1));
    return first;
  }

  std::string name() {
    const std::string_view given = word();
    expect(std::ranges::all_of(given, [](char c) { return c > ' ' && c <= '~'; }), "a name is odd");
    return std::string(given);
  }

  template <class Number = int64_t>
  Number integer(std::string_view digits) const {
    Number value{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    expect(end == digits.end() && error == std::errc{}, "a number is wrong");
    return value;
  }

  Step step() {
    const auto number = integer<size_t>(word());
    expect(number < program_.nodes.size(), "it uses a step that has not come yet");
    return number;
  }

  std::vector<Step> steps() {
    std::vector<Step> all;
    while (!line_.empty()) all.push_back(step());
    return all;
  }

  const Node& at(Step step) const { return program_.nodes[step]; }

  Step checked(Step step, bool (*is_fit)(const Node&)) const {
    expect(is_fit(at(step)), "a step is of the wrong kind");
    return step;
  }

  Step size(Step step) const {
    return checked(step, [](const Node& node) { return node.is_size(); });
  }
  Step index(Step step) const {
    return checked(step, [](const Node& node) { return node.op == "index"; });
  }
  Step whole(Step step) const {
    return checked(step, [](const Node& node) { return node.is_integer; });
  }
  Step real(Step step) const {
    return checked(step, [](const Node& node) { return !node.is_integer; });
  }
  Pair pair() { return {real(step()), real(step())}; }

  void read_record(std::string_view key) {
    expect((key == "transform") == (program_.op == nullptr), "the transform must come first, once");
    if (key == "i" || key == "f") {
      add_node({key == "i", name(), name(), steps()});
    } else if (key == "transform") {
      const auto op = std::ranges::find(kOperators, word(), &OperatorInfo::name);
      expect(op != kOperators.end(), "this library has no such operator");
      program_.op = &*op;
      program_.inverse = integer(word()) != 0;
    } else if (key == "array") {
      add_array();
    } else if (key == "derived") {
      name(), step();
    } else if (key == "require") {
      const Step condition = size(step());
      program_.requirements.emplace_back(condition, std::exchange(line_, {}));
    } else if (key == "rows") {
      for (const Step row : steps()) program_.rows.push_back(index(row));
    } else if (key == "axis") {
      program_.axes.push_back({size(step()), index(step()), index(step()), index(step())});
    } else if (key == "twists") {
      for (const Step twist : steps())
        program_.twists.push_back(
            checked(twist, [](const Node& node) { return node.is_constant; }));
    } else if (key == "load") {
      program_.load = pair();
      has_load_ = true;
    } else if (key == "between") {
      program_.between = pair();
    } else {
      expect(key == "store" || key == "reduce", "its first word is unknown");
      add_write(key == "reduce");
    }
  }

  static bool has_modular_meaning(const Node& node, bool first_is_integer) {
    constexpr std::string_view kSteps[] = {"scalar", "value", "read", "number", "add",
                                           "sub",    "mul",   "pow",  "select", "sum"};
    if (node.is_integer) return first_is_integer || (node.op != "lt" && node.op != "le");
    return node.op == "const" ? node.word == "0.0" : std::ranges::count(kSteps, node.op) != 0;
  }

  // A letter for each argument: `i` for an integer, and `f` for a real or a residue. Empty for an
  // unknown step.
  std::optional<std::string> signature_of(const Node& node, bool first_is_integer) const {
    const std::string_view op = node.op;
    if (program_.is_modular() && !has_modular_meaning(node, first_is_integer)) return {};
    if (program_.is_modular() && op == "pow" && !node.is_integer) return "fi";
    const char own = node.is_integer ? 'i' : 'f';
    if (op == "const" || (node.is_integer ? op == "size" : op == "scalar" || op == "value"))
      return "";
    if (node.is_read()) return std::string(std::max<size_t>(1, node.arguments.size()), 'i');
    if (op == "select") return std::string{'i', own, own};
    if (!node.is_integer) {
      if (node.is_turn()) return "ii";
      if (op == "number" || node.is_reduction()) return op == "number" ? "i" : "iiif";
      const auto row = std::ranges::find(kPrimitives, op, &PrimitiveInfo::name);
      if (row == std::end(kPrimitives) || row->compares) return {};
      return std::string(row->arity, 'f');
    }
    if (node.is_comparison()) return first_is_integer ? "ii" : "ff";
    if (op == "index" || op == "abs") return "i";
    for (const auto binary : {"add", "sub", "mul", "floordiv", "mod", "min", "max", "and", "or"}) {
      if (op == binary) return "ii";
    }
    return {};
  }

  void add_node(Node node) {
    const Step own = program_.nodes.size();
    std::string kinds;
    size_t depth = 1;
    for (const Step argument : node.arguments) {
      kinds += at(argument).is_integer ? 'i' : 'f';
      depth = std::max(depth, depths_[argument] + 1);
      node.indices.insert(at(argument).indices.begin(), at(argument).indices.end());
      node.has_data |= at(argument).has_data;
      node.has_scalars |= at(argument).has_scalars;
    }
    expect(signature_of(node, kinds.starts_with('i')) == kinds, "the step is unknown");
    expect(own < kMaxNodes && depth <= kMaxDepth && node.indices.size() <= 4 * kMaxRank,
           "there are too many steps");
    if (node.op == "const" && node.is_integer) {
      integer(node.word);
    } else if (node.op == "const") {
      expect(std::isfinite(integer<double>(node.word)), "a number is wrong");
    } else if (node.op == "index") {
      size(node.arguments[0]);
      node.indices = {own};
    } else if (node.is_reduction()) {
      node.indices.erase(index(node.arguments[0]));
    } else if (node.op == "scalar") {
      program_.scalars.push_back(own);
    }
    node.has_data |= node.is_read() || node.op == "value";
    node.is_constant = !node.is_integer && !node.has_data &&
                       std::ranges::all_of(node.arguments, [&](Step argument) {
                         return at(argument).is_size() || at(argument).is_constant;
                       });
    // Only integers are worked out ahead, so a comparison of constant reals counts as a scalar's.
    node.has_scalars |= !node.is_integer;
    depths_.push_back(depth);
    program_.nodes.push_back(std::move(node));
  }

  void add_array() {
    constexpr std::string_view kRoles[] = {"input", "output", "temporary"};
    const std::string own = name();
    const auto role = std::ranges::find(kRoles, word());
    const std::string_view type = word();
    const auto fixed = std::ranges::find(kFixedTypes, type, &FixedType::name);
    const bool is_fixed = fixed != std::end(kFixedTypes);
    const bool is_known =
        program_.is_modular()
            ? type == "residue" || (is_fixed && fixed->is_integer && role == kRoles)
            : is_fixed || type == "real" || type == "complex";
    expect(role != std::end(kRoles) && is_known, "the array's role or type is unknown");
    Array array{own,
                static_cast<Role>(role - kRoles),
                type == "complex",
                type == "residue",
                is_fixed ? fixed : nullptr,
                integer(word()) != 0,
                steps()};
    for (const Step extent : array.extents) size(extent);
    expect(array.extents.size() <= kMaxRank && (array.is_batched || array.role == Role::kInput) &&
               std::ranges::count(program_.arrays, own, &Array::name) == 0,
           "the array is malformed");
    program_.arrays.push_back(std::move(array));
    std::ranges::stable_sort(program_.arrays, {}, &Array::role);
    expect(program_.arrays.size() <= kMaxArrays && program_.stores.empty() &&
               program_.reductions.empty(),
           "the array is one too many");
  }

  void add_write(bool reduces) {
    Write write{{program_.array_named(word()), whole(step()), {}}, pair()};
    const Array& array = program_.arrays[write.array];
    write.subscripts = steps();
    expect(array.role != Role::kInput && write.subscripts.size() == array.extents.size(),
           "the write does not fit its array");
    for (size_t axis = 0; const Step subscript : write.subscripts) {
      const Step extent = array.extents[axis++];
      expect(!reduces || (at(index(subscript)).arguments[0] == extent &&
                          std::ranges::count(write.subscripts, subscript) == 1),
             "the write does not fill its array");
      whole(subscript);
    }
    auto& writes = reduces ? program_.reductions : program_.stores;
    writes.push_back(std::move(write));
    expect(writes.size() <= kMaxWrites, "there are too many writes");
  }

  void check_whole() const {
    const OperatorInfo* op = program_.op;
    expect(op != nullptr && op->ring != Ring::kWrapping && has_load_ && !program_.axes.empty() &&
               !program_.stores.empty(),
           "the transform, its load or its store is missing");
    expect(program_.axes.size() <= kMaxRank && program_.rows.size() <= kMaxRank &&
               program_.scalars.size() <= kMaxScalars,
           "there are too many axes, rows or scalars");
    expect(program_.twists.empty() ||
               (program_.is_modular() && program_.twists.size() == program_.axes.size()),
           "the twists do not fit the transform");
    expect(!program_.between || !program_.inverse, "`between` needs a forward transform");
    for (const Node& node : program_.nodes) {
      if (!node.is_read()) continue;
      const Element element = program_.element_of(node);
      const Array& array = program_.arrays[element.array];
      expect(element.subscripts.size() == array.extents.size() &&
                 node.is_integer == (array.fixed != nullptr && array.fixed->is_integer),
             "a read does not fit its array");
    }
  }

  std::string_view rest_, line_;
  size_t number_ = 0;
  bool has_load_ = false;
  std::vector<size_t> depths_;
  Program program_;
};

}  // namespace

size_t Program::array_named(std::string_view wanted) const {
  std::vector<std::string_view> names;
  for (const Array& array : arrays) {
    if (array.name == wanted) return names.size();
    names.push_back(array.name);
  }
  reject(name, " has no array ", wanted, "; it has ", join(names, ", "));
}

Step Program::step_named(std::string_view kind, std::string_view wanted) const {
  std::vector<std::string_view> names;
  for (const Node& node : nodes) {
    if (node.op != kind) continue;
    if (node.word == wanted) return &node - nodes.data();
    names.push_back(node.word);
  }
  reject(name, " has no ", kind, " ", wanted, "; it has ",
         names.empty() ? "none" : join(names, ", "));
}

Element Program::element_of(const Node& read) const {
  return {array_named(read.word),
          read.arguments[0],
          {read.arguments.begin() + 1, read.arguments.end()}};
}

std::shared_ptr<const Program> parse_program(std::string_view text) {
  return std::make_shared<const Program>(Parser(text).parse());
}

std::shared_ptr<const Program> built_in_program(std::string_view name) {
  std::vector<std::string_view> names;
  for (const BuiltIn& built_in : kBuiltIns) {
    if (built_in.name == name) return parse_program(built_in.text);
    names.push_back(built_in.name);
  }
  reject("no pipeline is named ", name, "; these are: ", join(names, ", "));
}

}  // namespace cubutterfly::pipelines
