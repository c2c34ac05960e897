"""Programs as the users of popular libraries write them. Each takes a size, and returns a function and its arguments.

Run this file to time them under `hlojit.jit` and `jax.jit`.
"""

import time

import blackjax
import diffrax
import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import numpyro
import optax
import optimistix
from flax.training.train_state import TrainState
from numpyro import distributions, infer

import hlojit

KEY = jax.random.key(0)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def optax_lbfgs(size):
    def rosenbrock(x):
        return jnp.sum(10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    solver, value_and_grad = optax.lbfgs(), optax.value_and_grad_from_state(rosenbrock)

    def step(_, carry):
        x, state = carry
        value, grad = value_and_grad(x, state=state)
        updates, state = solver.update(grad, state, x, value=value, grad=grad, value_fn=rosenbrock)
        return optax.apply_updates(x, updates), state

    return lambda x: jax.lax.fori_loop(0, 3 * size, step, (x, solver.init(x)))[0], (np.zeros(4 * size, np.float32),)


def flax_convolutions(size):
    class Network(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.max_pool(nn.relu(nn.GroupNorm(2)(nn.Conv(2 * size, (3, 3))(x))), (2, 2), (2, 2))
            x = nn.Dropout(0.1, deterministic=False)(nn.gelu(nn.Conv(4 * size, (3, 3))(x)))
            return nn.Dense(10)(x.mean((1, 2)))

    def train(state, images, labels, key):
        def loss(parameters):
            logits = state.apply_fn(parameters, images, rngs={"dropout": key})
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

        value, grads = jax.value_and_grad(loss)(state.params)
        return state.apply_gradients(grads=grads), value

    network, images = Network(), normal(2 * size, 28, 28, 1)
    parameters = hlojit.jit(network.init)(KEY, images)
    state = TrainState.create(apply_fn=network.apply, params=parameters, tx=optax.sgd(0.1, momentum=0.9))
    return train, (state, images, np.arange(len(images)) % 10, KEY)


def flax_attention(size):
    attention, x = nn.MultiHeadAttention(num_heads=2), normal(4, 4 * size, 8 * size)
    parameters = hlojit.jit(attention.init)(KEY, x)
    return jax.grad(lambda parameters, x: jnp.mean(attention.apply(parameters, x) ** 2)), (parameters, x)


def equinox_adam(size):
    parameters, rest = eqx.partition(eqx.nn.MLP(4, 1, 4 * size, 2, jnp.tanh, key=KEY), eqx.is_array)
    optimizer = optax.chain(optax.clip_by_global_norm(1), optax.adamw(optax.cosine_decay_schedule(1e-2, 100)))

    def train(parameters, state, x):
        loss, grads = jax.value_and_grad(lambda p: jnp.mean((jax.vmap(eqx.combine(p, rest))(x) - 1) ** 2))(parameters)
        updates, state = optimizer.update(grads, state, parameters)
        return eqx.apply_updates(parameters, updates), state, loss

    return train, (parameters, optimizer.init(parameters), normal(32, 4))


def predators(solver, end, rate):
    term = diffrax.ODETerm(lambda t, y, a: jnp.stack([a * y[0] - y[0] * y[1], y[0] * y[1] - y[1]]))
    options = {"saveat": diffrax.SaveAt(ts=jnp.linspace(0, end, 20)), "args": rate}
    controller = diffrax.PIDController(rtol=1e-5, atol=1e-6)
    return diffrax.diffeqsolve(term, solver, 0, end, 0.1, jnp.ones(2), stepsize_controller=controller, **options).ys


def diffrax_explicit(size):
    return lambda rate: predators(diffrax.Tsit5(), 2 * size, rate), (1.5,)


def diffrax_implicit(size):
    return lambda rate: predators(diffrax.Kvaerno5(), 2 * size, rate), (1.5,)


def diffrax_gradient(size):
    return jax.grad(lambda rate: predators(diffrax.Tsit5(), size, rate).mean()), (1.5,)


def diffrax_stochastic(size):
    def solve(key):
        noise = diffrax.ControlTerm(lambda t, y, _: 0.1 * y, diffrax.VirtualBrownianTree(0, 1, 1e-3, (), key))
        terms = diffrax.MultiTerm(diffrax.ODETerm(lambda t, y, _: -y), noise)
        return diffrax.diffeqsolve(terms, diffrax.Euler(), 0, 1, 0.05, 1.0).ys

    return jax.vmap(solve), (jax.random.split(KEY, 4 * size),)


def regression(x, y):
    weights = numpyro.sample("weights", distributions.Normal().expand([x.shape[1]]).to_event())
    noise = numpyro.sample("noise", distributions.Gamma(2.0))
    numpyro.sample("y", distributions.StudentT(4.0, x @ weights, noise), obs=y)


def numpyro_variational(size):
    x, y = normal(16 * size, 3), normal(16 * size)
    guide = infer.autoguide.AutoMultivariateNormal(regression)
    svi = infer.SVI(regression, guide, numpyro.optim.Adam(0.01), infer.Trace_ELBO())

    def fit(key):
        return jax.lax.scan(lambda state, _: svi.update(state, x, y), svi.init(key, x, y), length=20 * size)

    return fit, (KEY,)


def numpyro_nuts(size):
    def sample(key, x, y):
        kernel = infer.NUTS(regression, step_size=0.05)
        mcmc = infer.MCMC(kernel, num_warmup=0, num_samples=2 * size, progress_bar=False)
        mcmc.run(key, x, y)
        return mcmc.get_samples()

    return sample, (KEY, normal(16 * size, 3), normal(16 * size))


def blackjax_nuts(size):
    nuts = blackjax.nuts(lambda x: -0.5 * jnp.sum((x / jnp.arange(1, 6)) ** 2), 0.5, jnp.ones(5))

    def step(state, key):
        state, _ = nuts.step(key, state)
        return state, state.position

    return lambda key, x: jax.lax.scan(step, nuts.init(x), jax.random.split(key, 10 * size))[1], (KEY, normal(5))


def lineax_qr(size):
    def solve(a, b):
        return lineax.linear_solve(lineax.MatrixLinearOperator(a), b, lineax.QR()).value

    def tall_and_wide(a, b):
        return solve(a, b), solve(a.T, b[: a.shape[1]])

    return tall_and_wide, (normal(12 * size, 4 * size), normal(12 * size))


def optimistix_least_squares(size):
    times = np.linspace(0, 2, 16 * size, dtype=np.float32)

    def residuals(parameters, observed):
        height, rate, floor = parameters
        return height * jnp.exp(-rate * times) + floor - observed

    def fit(start, observed):
        solvers = (
            optimistix.GaussNewton,
            optimistix.LevenbergMarquardt,
            optimistix.IndirectLevenbergMarquardt,
            optimistix.Dogleg,
        )
        return [optimistix.least_squares(residuals, solver(1e-3, 1e-3), start, observed).value for solver in solvers]

    return fit, (np.float32([1.5, 1, 0]), 2 * np.exp(-1.3 * times) + 0.5 + 0.01 * normal(len(times)))


WORKLOADS = [
    optax_lbfgs,
    flax_convolutions,
    flax_attention,
    equinox_adam,
    diffrax_explicit,
    diffrax_implicit,
    diffrax_gradient,
    diffrax_stochastic,
    numpyro_variational,
    numpyro_nuts,
    blackjax_nuts,
    lineax_qr,
    optimistix_least_squares,
]


def seconds(function, arguments):
    start = time.perf_counter()
    jax.block_until_ready(function(*arguments))
    return time.perf_counter() - start


def compare(workload):
    function, arguments = workload(16)
    # JAX caches the trace and each way of lowering, so neither contender is charged for them.
    shared = seconds(jax.jit(function).lower, arguments)
    jax.jit(function).trace(*arguments).lower(lowering_platforms=("cpu",))
    both = hlojit.jit(function), jax.jit(function)
    first = [seconds(jitted, arguments) for jitted in both]
    later = np.min([[seconds(jitted, arguments) for jitted in both] for _ in range(20)], axis=0)
    cells = [f"{1e3 * value:.3g}" if value < 0.1 else f"{1e3 * value:.0f}" for value in (shared, *first, *later)]
    print(f"| `{workload.__name__}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print("| Milliseconds | Tracing | First call, hlojit | First call, XLA | Later, hlojit | Later, XLA |")
    for each in WORKLOADS:
        compare(each)
