/* A residual feed-forward block as one libane graph. It runs on the ANE, or else on the CPU.
 *
 *   cc examples/ane_graph.c -I generated/include -L build/lib -lane -Wl,-rpath,$PWD/build/lib
 */
#include <libane.h>
#include <stdio.h>

enum { WIDTH = 64, HIDDEN = 128, SEQ = 32 };
/* The bits of some fp16 numbers. */
enum { ONE = 0x3c00, ONE_64TH = 0x2400, THREE = 0x4200 };

static uint16_t x[WIDTH * SEQ], y[WIDTH * SEQ], weights[WIDTH * HIDDEN];

static int fail(void) {
  fprintf(stderr, "%s\n", libane_last_error());
  return 1;
}

int main(void) {
  const libane_shape_t narrow = {{1, WIDTH, 1, SEQ}, 4}, wide = {{1, HIDDEN, 1, SEQ}, 4};
  for (int i = 0; i < WIDTH * SEQ; ++i) x[i] = ONE;
  for (int i = 0; i < WIDTH * HIDDEN; ++i) weights[i] = ONE_64TH;

  /* A failed call gives an id that later calls refuse, so one check at the end will do. */
  libane_graph_t graph = libane_graph_create();
  const uint32_t in = libane_graph_add_input(graph, "x", narrow);
  const uint32_t up =
      libane_graph_add_op(graph, LIBANE_OP_MATMUL, &in, 1, wide, weights, sizeof weights);
  const uint32_t active = libane_graph_add_op(graph, LIBANE_OP_RELU, &up, 1, wide, NULL, 0);
  const uint32_t terms[] = {in, libane_graph_add_op(graph, LIBANE_OP_MATMUL, &active, 1, narrow,
                                                    weights, sizeof weights)};
  const uint32_t out = libane_graph_add_op(graph, LIBANE_OP_ADD, terms, 2, narrow, NULL, 0);
  if (libane_graph_mark_output(graph, out, "y") != LIBANE_OK) return fail();

  libane_plan_t plan = libane_graph_plan(graph, "m3");
  libane_compiled_graph_t compiled = libane_graph_compile(graph);
  if (plan == NULL || compiled == NULL) return fail();
  printf("%s", libane_plan_describe(plan));

  const void* inputs[] = {x};
  void* outputs[] = {y};
  const size_t bytes[] = {sizeof x};
  if (libane_graph_execute(compiled, inputs, bytes, 1, outputs, bytes, 1) != LIBANE_OK)
    return fail();
  printf("y[0] is %s 3\n%s\n", y[0] == THREE ? "exactly" : "not", libane_cpu_info());

  libane_compiled_graph_release(compiled);
  libane_plan_release(plan);
  libane_graph_release(graph);
  return y[0] != THREE;
}
