"""A two-layer network in JAX, whose weights take 2 x 256 MiB."""

import jax
import jax.numpy as jnp


@jax.jit
def forward(weights, x):
    with jax.named_scope("hidden"):
        x = jnp.tanh(x @ weights[0])
    with jax.named_scope("output"):
        return jax.nn.softmax(x @ weights[1])


weights = [jax.random.normal(jax.random.key(seed), (8192, 8192)) for seed in range(2)]
inputs = jnp.ones((16, 8192))
for _ in range(20):
    forward(weights, inputs).block_until_ready()
