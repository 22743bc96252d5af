// From a descriptor to a workload. Whatever is illegal is rejected with its cause.
#pragma once

#include "descriptor.h"
#include "workload.h"

namespace cubutterfly {

Workload check_workload(const Descriptor& descriptor);

// The first step of `check_workload`: the primes, and the order of the spectrum.
void choose_field(const Descriptor& descriptor, Workload& workload);

// Ends an error about bit-reversed order, if the field chose that order and the caller did not.
std::string origin_of_reversal(const Descriptor& descriptor, const Workload& workload);

// The later steps of `check_workload`. Each needs the operator and the lengths, and adds its part.
void check_types(const Descriptor& descriptor, Workload& workload);
void check_layout(const Descriptor& descriptor, Workload& workload);
void check_moduli(const Descriptor& descriptor, Workload& workload);
void check_matrices(const Descriptor& descriptor, Workload& workload);

// Of order 1 if the length needs none. Rejects a length that the op does not take.
HadamardMatrix matrix_for_length(const Descriptor& descriptor, const OperatorInfo& op,
                                 uint64_t length);

// Rejects an output of which two elements share an address.
void check_overlap(const Workload& workload);

}  // namespace cubutterfly
