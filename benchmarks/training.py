"""How soon `ftl` and `certified` reach their result, beside plain eager PyTorch loops.

Each loop has the same data, starting weights, loss, batch size, learning rates and stopping rule.
It runs once with Adam's default betas and once with fthw's, (0.9, 0.99), so that what the tuning
gives can be told from what the implementation gives. Times are of one core; for the GPU they
are by the wall clock, until the weights are back on the host.
"""

import argparse
import itertools
import math
import time

import torch
from torch import nn

import fthw
from fthw.core.activations import Activation
from fthw.core.network import Dense, Network
from fthw.training.mlp import initial_layers
from fthw.training.preparation import scaled
from fthw.training.trainer import Training

from .common import show


def eager_start(plan, device, betas):
    x, y = (torch.tensor(part, device=device) for part in scaled(plan.schema, plan.data))
    sizes = plan.recipe.sizes(x.shape[1], 10)
    first, last = (nn.Linear(*pair) for pair in itertools.pairwise(sizes))
    for linear, layer in zip((first, last), initial_layers(sizes, plan.recipe), strict=True):
        linear.load_state_dict(
            {"weight": torch.tensor(layer.weights), "bias": torch.tensor(layer.bias)}
        )
    model = nn.Sequential(first, nn.Sigmoid(), last).to(device)
    return (
        x.float(),
        y,
        model,
        torch.optim.Adam(model.parameters(), plan.recipe.learning_rate, betas),
    )


def as_network(model, plan):
    first, _, last = model
    layers = [Dense(first.weight, first.bias, Activation("sigmoid")), Dense(last.weight, last.bias)]
    return Network(layers, plan.schema)


def eager_ftl(plan, device, betas):
    x, y, model, adam = eager_start(plan, device, betas)
    [ftl], targets = plan.objectives, nn.functional.one_hot(y).float()
    signs, goal = 2 * targets - 1, ftl.n_tm + (0.15 if ftl.loss == "hinge" else 0)
    for step in range(plan.recipe.steps):
        potentials = model(x)
        if (potentials * signs).min() > goal:
            return as_network(model, plan), step
        if ftl.loss == "hinge":
            misses = torch.relu(ftl.n_tm + 0.5 - potentials * signs)
        else:
            misses = targets - torch.sigmoid(potentials / (ftl.n_tm / math.log(9)))
        adam.zero_grad()
        (misses.square().sum() / 2).backward()
        adam.step()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.clamp_(-1, 1)
    return as_network(model, plan), plan.recipe.steps


def eager_certified(plan, device, betas):
    x, y, model, adam = eager_start(plan, device, betas)
    [certified], recipe, last = plan.objectives, plan.recipe, model[2]
    deviation, cool_down = certified.noise * x.var(0).mean().sqrt(), recipe.steps * 0.4 / 1.4
    passes = (torch.randperm(len(x), device=device) for _ in itertools.count())
    batches = (
        rows for order in passes for rows in order.tensor_split(round(len(x) / recipe.batch))
    )
    for step, rows in zip(range(recipe.steps), batches, strict=False):
        hidden = model[:2](x[rows] + deviation * torch.randn(len(rows), x.shape[1], device=device))
        leads = last.weight[y[rows]][:, None] - last.weight
        costs = torch.maximum(leads * hidden[:, None], leads * (hidden[:, None] - 1))
        warmth = min(step / (recipe.warm_up * recipe.steps), 1)
        count = certified.neurons * (1 + certified.spare) * warmth
        parts = (count - torch.arange(math.ceil(count), device=device)).clamp(max=1)
        damage = costs.topk(len(parts)).values @ parts
        adam.param_groups[0]["lr"] = recipe.learning_rate * min(
            (recipe.steps - step) / cool_down, 1
        )
        adam.zero_grad()
        outputs = last(hidden)
        worst, sound = (nn.functional.cross_entropy(outputs + d, y[rows]) for d in (damage, 0))
        worst.lerp(sound, certified.clean).backward()
        adam.step()
    return as_network(model, plan), recipe.steps


def timed(clock, function, *arguments):
    start = clock()
    return *function(*arguments), clock() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    on_cpu = device == "cpu"
    clock, unit = (time.process_time, "CPU seconds") if on_cpu else (time.perf_counter, "seconds")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    train, test = fthw.load_data("digits").split(test=0.3, seed=0)
    rows = []
    for data, objective, hidden, eager in [
        (train.take(slice(100)), "ftl:n_tm=4", 64, eager_ftl),
        (train, "ftl:n_tm=2", 128, eager_ftl),
        (train, "ftl:n_tm=4,loss=hinge", 128, eager_ftl),
        (train, "certified:neurons=4", 64, eager_certified),
    ]:

        def ours(steps=None, data=data, objective=objective, hidden=hidden):
            network = fthw.train(
                data, objective=objective, hidden=hidden, steps=steps, device=device
            )
            return network, network.schema.training["steps"]

        plan = Training.check(data, objective, hidden=hidden)
        eager(Training.check(data, objective, hidden=hidden, steps=5), device, (0.9, 0.99))  # warm
        ours(steps=5)
        runs = {
            "fthw": timed(clock, ours),
            "eager, same betas": timed(clock, eager, plan, device, (0.9, 0.99)),
            "eager, default betas": timed(clock, eager, plan, device, (0.9, 0.999)),
        }
        shares = []
        for name, (network, steps, seconds) in runs.items():
            if eager is eager_ftl:
                result = "succeeded" if steps < plan.recipe.steps else "failed"
            else:
                quantized = fthw.quantize(network, data.x, bits=8)
                shares.append(100 * fthw.certify(quantized, test.x, test.y, neurons=4).share)
                result = f"{shares[-1] - shares[0]:+.1f} points proven" if shares[1:] else "trained"
            job = f"`{objective}`, {len(data):,} rows" if name == "fthw" else ""
            figures = [
                f"{steps:,}",
                result,
                f"{network.score(test.x, test.y):.1%}",
                f"{seconds:.2f}",
            ]
            rows.append([job, name, *figures, f"{seconds / runs['fthw'][2]:.1f}"])
    heads = ["digits", "loop", "steps", "result", "test accuracy", unit, "times fthw's"]
    show(f"Training on the {device.upper()}", heads, rows)


if __name__ == "__main__":
    main()
