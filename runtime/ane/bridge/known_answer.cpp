#include "bridge/known_answer.h"

#include <algorithm>
#include <vector>

#include "bridge/model.h"
#include "half.h"

namespace ane::bridge {
namespace {

constexpr int kSize = 32;

constexpr std::string_view kFunction = R"({
  func main<ios18>(tensor<fp16, [1, 32, 1, 32]> a, tensor<fp16, [1, 32, 1, 32]> b) {
    string valid = const()[name = string("valid"), val = string("valid")];
    tensor<int32, [2]> ones = const()[name = string("ones"), val = tensor<int32, [2]>([1, 1])];
    tensor<int32, [4]> none = const()[name = string("none"), val = tensor<int32, [4]>([0, 0, 0, 0])];
    int32 one = const()[name = string("one"), val = int32(1)];
    tensor<fp16, [32, 32, 1, 1]> w = const()[name = string("w"), val = tensor<fp16, [32, 32, 1, 1]>(BLOBFILE(path = string("@model_path/weights/w.bin"), offset = uint64(64)))];
    tensor<fp16, [1, 32, 1, 32]> mixed = conv(dilations = ones, groups = one, pad = none, pad_type = valid, strides = ones, weight = w, x = a)[name = string("mixed")];
    tensor<fp16, [1, 32, 1, 32]> first = sub(x = mixed, y = b)[name = string("first")];
    tensor<fp16, [1, 32, 1, 32]> second = mul(x = a, y = b)[name = string("second")];
  } -> (first, second);
}
)";

// Small integers, so every partial sum is exact in fp16, and no matrix is its own transpose.
int a(int channel, int column) { return (channel + 2 * column) % 7 - 3; }
int b(int channel, int column) { return (3 * channel + column) % 5 + 1; }
int w(int output, int input) { return (2 * output + input) % 3; }

int first(int channel, int column) {
  int sum = -b(channel, column);
  for (int input = 0; input < kSize; ++input) sum += w(channel, input) * a(input, column);
  return sum;
}
int second(int channel, int column) { return a(channel, column) * b(channel, column); }

std::vector<Half> tabulate(int (*element)(int, int)) {
  std::vector<Half> matrix(kSize * kSize);
  for (int at = 0; at < kSize * kSize; ++at)
    matrix[at] = to_half(float(element(at / kSize, at % kSize)));
  return matrix;
}

void expect(const char* name, std::vector<Half> result, int (*element)(int, int)) {
  std::ranges::replace(result, Half{0x8000}, Half{0});  // either zero will do
  if (result != tabulate(element)) {
    throw Error(LIBANE_ERR_UNAVAILABLE, "the known-answer program's ", name, " output is wrong");
  }
}

}  // namespace

void run_known_answer() {
  const auto a_data = tabulate(a), b_data = tabulate(b), w_data = tabulate(w);
  std::vector<Half> first_data(a_data.size()), second_data(a_data.size());
  const Weight weights[] = {{"w.bin", std::as_bytes(std::span(w_data))}};
  const auto port = [](const char* name) { return Port{name, kSize, 2 * kSize, 2 * kSize}; };
  const Port input_ports[] = {port("b"), port("a")},
             output_ports[] = {port("first"), port("second")};
  const void* const inputs[] = {b_data.data(), a_data.data()};
  void* const outputs[] = {first_data.data(), second_data.data()};

  Model model(cat(kMilHeader, kFunction), weights);
  model.reload();
  model.run({input_ports, output_ports}, inputs, outputs, nullptr);
  expect("first", first_data, first);
  expect("second", second_data, second);
}

}  // namespace ane::bridge
