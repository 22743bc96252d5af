// The static model's weights: a least-squares fit to H100 timings, and to the compiler's spills.
// kPaleyStage and kSpillOverflow stand above the fit, which makes light of rare, costly choices.
#pragma once

namespace cubutterfly::weights {

// Nanoseconds of one multiprocessor.
constexpr double kDramByte = 0.0424;
constexpr double kL2Byte = 0.0291;
constexpr double kPeerByte = 0.00738;
constexpr double kInstruction = 0.104;
constexpr double kWavefront = 0.109;

// Nanoseconds that a block waits, or a stream.
constexpr double kOwnInstruction = 0.248;
constexpr double kOwnWavefront = 0.205;
constexpr double kOwnByte = 0.0106;
constexpr double kCrowdedByte = 0.0544;  // more, if L1 has no room for loads in flight
constexpr double kDramLoad = 560;
constexpr double kBlockBarrier = 5.01;  // for each doubling of the block
constexpr double kClusterBarrier = 162;
constexpr double kHandoff = 250;
constexpr double kTicket = 925;
constexpr double kPersistentTicket = 456;
constexpr double kEmptyTicket = 1720;
constexpr double kNoLag = 1050;
constexpr double kLaunch = 1420;
constexpr double kClear = 3480;

// Instructions.
constexpr double kRoundStart = 15.2;
constexpr double kUnevenRoundStart = 39.2;
constexpr double kStagedWord = 4.99;
constexpr double kMove = 0.214;
constexpr double kGuard = 0.231;
constexpr double kDouble = 1.98;
constexpr double kStage32 = 5.12;
constexpr double kStage64 = 16.7;
constexpr double kResidueProduct = 2;
constexpr double kBitwiseStage = 0.807;
constexpr double kPaleyStage = 4.5;
constexpr double kMirror = 21.6;
constexpr double kInverseMirror = 23.6;

// Blocks at different places in a long kernel evict each other's instructions.
constexpr double kCachedCode = 24700;
constexpr double kCodeMisses = 0.669;
constexpr double kCodeSharing = 0.519;

// Wavefronts of the load-store units.
constexpr double kTableLoad = 2.55;
constexpr double kCrowdedLoad = 1.42;  // more, if shared memory leaves L1 no room
constexpr double kPermutation = 5.94;
constexpr double kUnevenExchange = 0.0946;
constexpr double kLineTouched = 0.317;

// Registers beside the values.
constexpr double kWordRegisters = 2.19;  // for each word of a value
constexpr double kPhaseRegisters = 2.67;
constexpr double kUnevenStepRegisters = 0.818;
constexpr double kRaderRegisters = 0.15;       // for each value
constexpr double kButterflyRegisters = 0.116;  // this and the next four: for each word
constexpr double kPrimeRegisters = 0.00932;    // of a large prime radix, times the radix
constexpr double kTwiddleRegisters = 0.772;
constexpr double kTableRegisters = 0.132;
constexpr double kMirrorRegisters = 0.35;
constexpr double kMirrorFactorRegisters = 1;  // for each word of a butterfly's first value

// What each register that does not fit costs.
constexpr double kSpillWavefronts = 1.6;
constexpr double kSpillReloads = 2.09;
constexpr double kSpillWait = 3.11;
constexpr double kSpillMisses = 1.82;     // trips to L2
constexpr double kSpillOverflow = 0.042;  // and more for each other such register

// The price of the bytes that a run leaves unused in the lines and sectors that it touches.
constexpr double kDramReadWaste = 0.451;
constexpr double kDramBandWaste = 0.124;  // if they were prefetched in bands
constexpr double kDramWriteWaste = 0.0675;
constexpr double kLineReadWaste = 0.247;
constexpr double kLineWriteWaste = 0.0154;
constexpr double kSectorReadWaste = 0.681;
constexpr double kSectorWriteWaste = 1.37;
constexpr double kPeerWaste = 2.48;
constexpr double kPeerRun = 98;  // bytes that each run costs beside its own

// What L2 fails to keep.
constexpr double kSpectrumMisses = 11.1;  // for each L2's worth
constexpr double kGroupMisses = 1.37;     // the same, of a trailing launch
constexpr double kThreePhaseMisses = 6.43;
constexpr double kLagMisses = 0.957;
constexpr double kMissSteepness = 4.27;
constexpr double kRingMisses = 0.689;  // the share of a ring that is written back
constexpr double kDiscardedRingMisses = 0.294;
constexpr double kSecondRead = 0.65;  // of mirror images, if shared memory leaves L1 no room
constexpr double kWarmShare = 0.327;  // of L2, which small work finds still there

// How well the blocks fill the multiprocessors.
constexpr double kClusterGaps = 0.0945;      // for each block of a cluster
constexpr double kClusterRemainder = 0.702;  // of the places that no whole cluster fills
constexpr double kImbalance = 0.283;         // if the warps do not divide by four
constexpr double kSharpness = 5.16;          // of the maximum over the resources

}  // namespace cubutterfly::weights
