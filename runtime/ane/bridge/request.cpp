#include "bridge/request.h"

#include <algorithm>
#include <cstring>

namespace ane::bridge {
namespace {

// All surfaces of a side have one size (R4), which is never below the minimum (R2).
size_t surface_bytes(std::span<const Port> ports) {
  size_t bytes = constraints::kMinSurfaceBytes;
  for (const Port& port : ports) bytes = std::max(bytes, port.rows * port.device_row_bytes);
  return bytes;
}

Created create_surface(size_t bytes) {
  const std::pair<const char*, uint64_t> properties[] = {
      {"kIOSurfaceWidth", bytes},       {"kIOSurfaceHeight", 1},
      {"kIOSurfaceBytesPerElement", 1}, {"kIOSurfaceBytesPerRow", bytes},
      {"kIOSurfaceAllocSize", bytes},   {"kIOSurfacePixelFormat", 0}};
  std::vector<Id> keys, values;
  for (const auto& [key, value] : properties) {
    keys.push_back(*static_cast<const Id*>(system().surfaces[key]));
    values.push_back(ns_number(value));
  }
  Created surface(system().create_surface(ns_dictionary(keys, values)));
  if (!surface) throw Error(LIBANE_ERR_OOM, "cannot allocate an IOSurface of ", bytes, " bytes");
  return surface;
}

enum class Access : uint32_t { kWrite = 0, kRead = 1 };

// Calls copy(port index, host offset, device address) for each row of each port.
template <class Copy>
void for_each_row(std::span<const Port> ports, std::span<const Created> surfaces, Access access,
                  Copy copy) {
  const bool sorted = std::ranges::is_sorted(ports, {}, &Port::name);
  for (size_t index = 0; index < ports.size(); ++index) {
    const Port& port = ports[index];
    const auto precedes = [&](const Port& other) { return other.name < port.name; };
    // The device binds surfaces in the order of the variables' names (R5).
    const Id surface = surfaces[sorted ? index : std::ranges::count_if(ports, precedes)].get();
    const auto options = static_cast<uint32_t>(access);
    if (const int status = system().lock_surface(surface, options, nullptr)) {
      throw Error(LIBANE_ERR_EXECUTE_FAILED, "cannot lock an IOSurface: status ", status);
    }
    auto* device = static_cast<std::byte*>(system().surface_address(surface));
    for (size_t row = 0; row < port.rows; ++row) {
      copy(index, row * port.row_bytes, device + row * port.device_row_bytes);
    }
    system().unlock_surface(surface, options, nullptr);
  }
}

}  // namespace

Request::Side::Side(std::span<const Port> ports) : bytes(surface_bytes(ports)) {
  while (surfaces.size() < ports.size()) surfaces.push_back(create_surface(bytes));
}

bool Request::Side::serves(std::span<const Port> ports) const {
  return ports.size() == surfaces.size() && surface_bytes(ports) == bytes;
}

Id Request::Side::wrappers() const {
  std::vector<Id> items;
  for (const Created& surface : surfaces) {
    const Id item = send(class_named("_ANEIOSurfaceObject"), "objectWithIOSurface:", surface.get());
    if (item == nil) throw Error(LIBANE_ERR_EXECUTE_FAILED, "the ANE refused an IOSurface");
    items.push_back(item);
  }
  return ns_array(items);
}

Id Request::Side::indices() const {
  std::vector<Id> items;
  while (items.size() < surfaces.size()) items.push_back(ns_number(items.size()));
  return ns_array(items);
}

Request::Request(Signature signature) : inputs_(signature.inputs), outputs_(signature.outputs) {
  request_ = retain(send(class_named("_ANERequest"),
                         "requestWithInputs:inputIndices:outputs:outputIndices:"
                         "weightsBuffer:perfStats:procedureIndex:",
                         inputs_.wrappers(), inputs_.indices(), outputs_.wrappers(),
                         outputs_.indices(), nil, nil, ns_number(0)));
  if (!request_) throw Error(LIBANE_ERR_EXECUTE_FAILED, "the ANE refused to make a request");
}

bool Request::serves(Signature signature) const {
  return inputs_.serves(signature.inputs) && outputs_.serves(signature.outputs);
}

void Request::write(std::span<const Port> ports, std::span<const void* const> inputs) {
  for_each_row(ports, inputs_.surfaces, Access::kWrite, [&](size_t i, size_t at, std::byte* row) {
    std::memcpy(row, static_cast<const std::byte*>(inputs[i]) + at, ports[i].row_bytes);
  });
}

void Request::read(std::span<const Port> ports, std::span<void* const> outputs) {
  for_each_row(ports, outputs_.surfaces, Access::kRead, [&](size_t i, size_t at, std::byte* row) {
    std::memcpy(static_cast<std::byte*>(outputs[i]) + at, row, ports[i].row_bytes);
  });
}

}  // namespace ane::bridge
