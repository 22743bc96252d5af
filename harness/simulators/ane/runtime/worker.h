// The link to worker.py, which checks and interprets MIL in a process of its own, so that the
// client may be a plain C program.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace standin {

struct Reply {
  std::string error;  // empty on success
  std::vector<std::string> fields;
};

// The first field names the request. The worker starts on first use, from $OPWRIGHT_ANE_WORKER,
// and ends when this process does.
Reply ask_worker(const std::vector<std::string_view>& fields);

}  // namespace standin
