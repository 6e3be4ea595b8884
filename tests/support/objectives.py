"""For checking a loss against its formula."""

from collections import Counter

import torch

from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.policies.rollout import by_example
from support import tiny

TEMPERATURE = 0.8


def nudged(network, seed):
    torch.manual_seed(seed)
    for weight in network.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    return network


def with_log_probs(rollouts, field, network, temperature=TEMPERATURE):
    with torch.no_grad():
        log_probs = LanguageModel(network, tiny.CPU, 99).log_probs(rollouts, temperature)
    for rollout, own in zip(rollouts, by_example(log_probs, rollouts), strict=True):
        setattr(rollout, field, own)


def update(model, examples, budget, loss):
    """Adds the gradients of every micro-batch, and gives the figures' sums."""
    totals = Counter()
    for part in model.micro_batches(examples, budget):
        shares = loss(part)
        shares["loss"].backward()
        totals.update({name: share.item() for name, share in shares.items()})
    return totals
