// Marks the functions that the Python package loads.
#pragma once

#define EXPORT extern "C" __attribute__((visibility("default")))
