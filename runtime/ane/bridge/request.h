// The surfaces of one dispatch, and the request that binds them.
#pragma once

#include <span>
#include <vector>

#include "bridge/bridge.h"
#include "bridge/objc.h"

namespace ane::bridge {

class Request {
 public:
  explicit Request(Signature signature);

  bool serves(Signature signature) const;
  void write(std::span<const Port> ports, std::span<const void* const> inputs);
  void read(std::span<const Port> ports, std::span<void* const> outputs);

  Id object() const { return request_.get(); }

 private:
  // The inputs or the outputs, in binding order.
  struct Side {
    explicit Side(std::span<const Port> ports);
    bool serves(std::span<const Port> ports) const;
    Id wrappers() const;
    Id indices() const;

    size_t bytes;
    std::vector<Created> surfaces;
  };

  Side inputs_, outputs_;
  Retained request_;
};

}  // namespace ane::bridge
