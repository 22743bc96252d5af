// The bridge follows reports of a private interface, so it is tested before it is trusted.
#pragma once

namespace ane::bridge {

// Compiles, reloads and runs a small program, and fails unless each result is exact. It covers
// every class and selector that the bridge needs, the weight file, and the order of binding.
void run_known_answer();

}  // namespace ane::bridge
