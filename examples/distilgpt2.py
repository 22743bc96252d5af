"""Runs every block of distilgpt2 as one libane graph, and continues a prompt greedily.

    pip install torch transformers
    python examples/distilgpt2.py "The Neural Engine is"
    opwright simulate -- python examples/distilgpt2.py "The Neural Engine is" --backend ane

The model, by Hugging Face under the Apache 2.0 licence, is downloaded on the first run.
"""

import argparse
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

import ane

Weights = Mapping[str, NDArray[Any]]


def build_graph(weights: Weights, config: GPT2Config, seq: int) -> ane.Graph:
    """From embeddings to final hidden states, with a column for each token."""
    graph = ane.Graph()

    def parameters(name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def norm(x: int, name: str) -> int:
        return graph.layernorm_eps(x, *parameters(name), config.layer_norm_epsilon)

    def linear(x: int, name: str) -> int:
        return graph.linear(x, *parameters(name))

    x = graph.add_input("embeddings", [1, config.n_embd, 1, seq])
    for block in (f"h.{index}" for index in range(config.n_layer)):
        normed = norm(x, f"{block}.ln_1")
        matrices, biases = (np.split(p, 3, axis=-1) for p in parameters(f"{block}.attn.c_attn"))
        q, k, v = (graph.linear(normed, *pair) for pair in zip(matrices, biases, strict=True))
        mixed = graph.attention(q, k, v, heads=config.n_head, causal=True)
        x = graph.add(x, linear(mixed, f"{block}.attn.c_proj"))
        hidden = graph.gelu(linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc"))
        x = graph.add(x, linear(hidden, f"{block}.mlp.c_proj"))
    graph.mark_output(norm(x, "ln_f"))
    return graph


def continue_greedily(model: GPT2LMHeadModel, prompt: list[int], count: int) -> list[int]:
    weights = {name: value.numpy() for name, value in model.transformer.state_dict().items()}
    vocabulary, positions = weights["wte.weight"], weights["wpe.weight"]
    alignment = ane.shape_limits()["seq_alignment"]
    seq = -(-(len(prompt) + count) // alignment) * alignment
    run = build_graph(weights, model.config, seq).compile()
    run.set_output_shapes([(model.config.n_embd, seq)])

    tokens = list(prompt)
    # The causal mask hides the columns that are not filled in yet.
    embeddings = np.zeros((model.config.n_embd, seq), np.float16)
    for _ in range(count):
        length = len(tokens)
        embeddings[:, :length] = (vocabulary[tokens] + positions[:length]).T
        state = run(embeddings)[:, length - 1]
        tokens.append(int(np.argmax(vocabulary @ state.astype(np.float32))))
    return tokens


def continue_with_transformers(model: GPT2LMHeadModel, prompt: list[int], count: int) -> list[int]:
    tokens = list(prompt)
    with torch.inference_mode():
        for _ in range(count):
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description="Continue a prompt with distilgpt2 on libane.")
    parser.add_argument("prompt", nargs="?", default="The Neural Engine is")
    parser.add_argument("--tokens", type=int, default=12, help="how many tokens to add")
    parser.add_argument("--backend", choices=["ane", "cpu"], help="automatic by default")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a GPT-2 name or folder")
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = GPT2LMHeadModel.from_pretrained(options.model, dtype=torch.float32).eval()
    prompt = tokenizer.encode(options.prompt)
    if not prompt or not 0 < options.tokens <= model.config.n_positions - len(prompt):
        parser.error(f"give a prompt, and at most {model.config.n_positions} tokens in all")

    ane.set_backend(options.backend)
    ours = continue_greedily(model, prompt, options.tokens)
    theirs = continue_with_transformers(model, prompt, options.tokens)
    print(f"libane:       {tokenizer.decode(ours)!r}")
    print(f"transformers: {tokenizer.decode(theirs)!r}")
    print(f"ANE dispatches: {ane.dispatch_count()}")
    if ours != theirs:
        sys.exit("the continuations differ")


if __name__ == "__main__":
    main()
