// Where the process's later compiles are to run.
#pragma once

namespace ane {

enum class Backend { kAutomatic, kAne, kCpu };

void set_backend(Backend backend);
// What a compile should use now: kAutomatic only if there is an ANE to try. Throws UNAVAILABLE if
// the ANE is forced and there is none.
Backend current_backend();

}  // namespace ane
