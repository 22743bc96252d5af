// The static model's weights: a least-squares fit to H100 timings, and to the compiler's spills.
#pragma once

namespace cubutterfly::weights {

// Nanoseconds of one multiprocessor.
constexpr double kDramByte = 0.0415;
constexpr double kL2Byte = 0.0273;
constexpr double kPeerByte = 0.0072;
constexpr double kInstruction = 0.11;
constexpr double kWavefront = 0.0595;

// Nanoseconds that a block waits, or a stream.
constexpr double kOwnInstruction = 0.326;
constexpr double kOwnWavefront = 0.183;
constexpr double kOwnByte = 0.00695;
constexpr double kCrowdedByte = 0.047;  // more, if L1 has no room for loads in flight
constexpr double kDramLoad = 614;
constexpr double kBlockBarrier = 4.43;  // for each doubling of the block
constexpr double kClusterBarrier = 188;
constexpr double kHandoff = 235;
constexpr double kTicket = 1010;
constexpr double kPersistentTicket = 505;
constexpr double kEmptyTicket = 1880;
constexpr double kNoLag = 1110;
constexpr double kLaunch = 1440;
constexpr double kClear = 3470;

// Instructions.
constexpr double kRoundStart = 9.8;
constexpr double kUnevenRoundStart = 49.5;
constexpr double kStagedWord = 4.23;
constexpr double kMove = 0.213;
constexpr double kGuard = 0.236;
constexpr double kDouble = 1.75;
constexpr double kStage32 = 4.78;
constexpr double kStage64 = 14.6;
constexpr double kResidueProduct = 1.63;
constexpr double kBitwiseStage = 0.72;
constexpr double kPaleyStage = 2.28;
constexpr double kMirror = 26.2;
constexpr double kInverseMirror = 20;

// Blocks at different places in a long kernel evict each other's instructions.
constexpr double kCachedCode = 17000;
constexpr double kCodeMisses = 0.806;
constexpr double kCodeSharing = 0.551;

// Wavefronts of the load-store units.
constexpr double kTableLoad = 3.83;
constexpr double kCrowdedLoad = 1.44;  // more, if shared memory leaves L1 no room
constexpr double kPermutation = 6.02;
constexpr double kUnevenExchange = 0.0959;
constexpr double kLineTouched = 0.356;

// Registers beside the values.
constexpr double kWordRegisters = 3.05;  // for each word of a value
constexpr double kPhaseRegisters = 2.38;
constexpr double kUnevenStepRegisters = 1.3;
constexpr double kRaderRegisters = 0.16;        // for each value
constexpr double kButterflyRegisters = 0.0689;  // this and the next four: for each word
constexpr double kPrimeRegisters = 0.0109;      // of a large prime radix, times the radix
constexpr double kTwiddleRegisters = 0.71;
constexpr double kTableRegisters = 0.173;
constexpr double kMirrorRegisters = 0.5;

// What each register that does not fit costs.
constexpr double kSpillWavefronts = 1.6;
constexpr double kSpillReloads = 2.1;
constexpr double kSpillWait = 3.11;
constexpr double kSpillMisses = 1.51;     // trips to L2
constexpr double kSpillOverflow = 0.034;  // and more for each other such register

// The price of the bytes that a run leaves unused in the lines and sectors that it touches.
constexpr double kDramReadWaste = 0.308;
constexpr double kDramBandWaste = 0.118;  // if they were prefetched in bands
constexpr double kDramWriteWaste = 0.123;
constexpr double kLineReadWaste = 0.157;
constexpr double kLineWriteWaste = 0.0161;
constexpr double kSectorReadWaste = 0.701;
constexpr double kSectorWriteWaste = 1.32;
constexpr double kPeerWaste = 1.56;
constexpr double kPeerRun = 100;  // bytes that each run costs beside its own

// What L2 fails to keep.
constexpr double kSpectrumMisses = 12.5;  // for each L2's worth
constexpr double kGroupMisses = 1.61;     // the same, of a trailing launch
constexpr double kThreePhaseMisses = 6;
constexpr double kLagMisses = 1.18;
constexpr double kMissSteepness = 5.74;
constexpr double kRingMisses = 0.772;  // the share of a ring that is written back
constexpr double kDiscardedRingMisses = 0.3;
constexpr double kSecondRead = 0.5;   // of mirror images, if shared memory leaves L1 no room
constexpr double kWarmShare = 0.327;  // of L2, which small work finds still there

// How well the blocks fill the multiprocessors.
constexpr double kClusterGaps = 0.105;       // for each block of a cluster
constexpr double kClusterRemainder = 0.583;  // of the places that no whole cluster fills
constexpr double kImbalance = 0.322;         // if the warps do not divide by four
constexpr double kSharpness = 3.75;          // of the maximum over the resources

}  // namespace cubutterfly::weights
