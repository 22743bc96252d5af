/* Finds the tone in each row of a batch with libcubutterfly and the CUDA runtime.
 *
 *   cc examples/fft.c -Igenerated/include -I/usr/local/cuda/include -Lbuild/lib \
 *      -L/usr/local/cuda/lib64 -lcubutterfly -lcudart -lm -o build/fft
 *   LD_LIBRARY_PATH=build/lib:/usr/local/cuda/lib64 build/fft
 */
#include <cubutterfly/cubutterfly.h>
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { kLength = 1000, kRows = 4 };

static float signal[kRows][kLength][2], spectrum[kRows][kLength][2];

static void check(cubutterflyStatus_t status) {
  if (status == CUBUTTERFLY_STATUS_SUCCESS) return;
  fprintf(stderr, "%s\n", cubutterflyGetLastError());
  exit(1);
}

static void check_cuda(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(error));
  exit(1);
}

static int tone_of(int row) { return 7 + 100 * row; }

static void transform(void) {
  cubutterflyHandle_t handle;
  cubutterflyDescriptor_t descriptor;
  cubutterflyPlan_t plan;
  const size_t length = kLength;
  check(cubutterflyCreate(&handle));
  check(cubutterflyCreateDescriptor(&descriptor)); /* a forward COMPLEX_FP32 FFT */
  check(cubutterflySetShape(descriptor, 1, &length, kRows));
  check(cubutterflyCreatePlan(handle, descriptor, &plan));

  size_t workspace_bytes;
  void *input, *output, *workspace;
  check(cubutterflyPlanGetWorkspaceSize(plan, &workspace_bytes));
  check_cuda(cudaMalloc(&workspace, workspace_bytes));
  check_cuda(cudaMalloc(&input, sizeof signal));
  check_cuda(cudaMalloc(&output, sizeof spectrum));
  check(cubutterflyPlanSetWorkspace(plan, workspace, workspace_bytes));

  check_cuda(cudaMemcpy(input, signal, sizeof signal, cudaMemcpyHostToDevice));
  check(cubutterflyExecute(handle, plan, input, output));
  check_cuda(cudaMemcpy(spectrum, output, sizeof spectrum, cudaMemcpyDeviceToHost));

  check(cubutterflyDestroyPlan(plan));
  check(cubutterflyDestroyDescriptor(descriptor));
  check(cubutterflyDestroy(handle));
  check_cuda(cudaFree(output));
  check_cuda(cudaFree(input));
  check_cuda(cudaFree(workspace));
}

int main(void) {
  for (int row = 0; row < kRows; ++row) {
    for (int j = 0; j < kLength; ++j) {
      const double angle = 2 * acos(-1) * tone_of(row) * j / kLength;
      signal[row][j][0] = (float)cos(angle);
      signal[row][j][1] = (float)sin(angle);
    }
  }
  transform();

  /* A pure tone puts N in its own bin and 0 in the others. */
  int wrong = 0;
  for (int row = 0; row < kRows; ++row) {
    for (int k = 0; k < kLength; ++k) {
      const float* bin = spectrum[row][k];
      wrong += !(hypot(bin[0] - (k == tone_of(row) ? kLength : 0), bin[1]) < 1e-2);
      if (bin[0] > kLength / 2) printf("row %d: tone in bin %d\n", row, k);
    }
  }
  return wrong != 0;
}
