"""Imports PyTorch modules into libane. Nothing here is loaded until `ane.from_torch` is used.

The module is exported and run once on the example, which gives a graph of `nodes.Node`, each with
its value. These steps follow, in `model.Model`:

    placement   integer and mask arithmetic on the inputs moves to the host
    lowering    operators that no spec names are decomposed into ones that a spec does name
    fusions     batch norms are folded, and spelt-out norms and attention become single operators
    stability   lengths and logarithms of probabilities get forms that stay within fp16
    logarithms  the least operand of each logarithm becomes an output, for each call to check
    masks       "very negative" numbers become ones that fp16 holds
    ranges      activations that would overflow are held divided by a power of two
    emission    the specs' rules add each node to an `ane.Graph`
"""
