// Runs ops on the NEON kernels, for a test that cannot load an Arm library itself.
// Each request on stdin is int32s and bytes: the code; the weights' size and the weights; the
// count of inputs, and C, S and the elements of each; the output's C and S. The reply is the
// output.
#include <libane.h>

#include <cstdio>
#include <vector>

namespace {

int32_t read_number() {
  int32_t number = -1;
  return std::fread(&number, sizeof number, 1, stdin) == 1 ? number : -1;
}

std::vector<char> read_bytes(size_t count) {
  std::vector<char> bytes(count);
  bytes.resize(std::fread(bytes.data(), 1, count, stdin));
  return bytes;
}

libane_shape_t read_shape() { return {{1, read_number(), 1, read_number()}, 4}; }

size_t bytes_of(libane_shape_t shape) { return size_t{2} * shape.dims[1] * shape.dims[3]; }

bool run(libane_op_t op) {
  const libane_graph_t graph = libane_graph_create();
  const std::vector<char> weights = read_bytes(read_number());
  std::vector<std::vector<char>> inputs(read_number());
  std::vector<uint32_t> ids;
  std::vector<const void*> addresses;
  std::vector<size_t> sizes;
  for (std::vector<char>& input : inputs) {
    const libane_shape_t shape = read_shape();
    input = read_bytes(bytes_of(shape));
    ids.push_back(libane_graph_add_input(graph, "", shape));
    addresses.push_back(input.data());
    sizes.push_back(input.size());
  }
  const libane_shape_t shape = read_shape();
  const uint32_t id =
      libane_graph_add_op(graph, op, ids.data(), ids.size(), shape, weights.data(), weights.size());
  libane_graph_mark_output(graph, id, "");
  const libane_compiled_graph_t compiled = libane_graph_compile(graph);

  const size_t bytes = bytes_of(shape);
  std::vector<char> output(bytes, '\xff');
  void* address = output.data();
  const libane_status_t status = libane_graph_execute(compiled, addresses.data(), sizes.data(),
                                                      sizes.size(), &address, &bytes, 1);
  libane_compiled_graph_release(compiled);
  libane_graph_release(graph);
  return status == LIBANE_OK && std::fwrite(address, bytes, 1, stdout) == 1;
}

}  // namespace

int main() {
  if (libane_set_cpu_kernels("neon") != LIBANE_OK) return 1;
  for (int32_t code; (code = read_number()) >= 0;) {
    if (!run(static_cast<libane_op_t>(code))) return 1;
  }
}
