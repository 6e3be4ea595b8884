"""Mathmill's side of `gpu.py`: a GRPO step's own sampler, loss and learner, with no grader or store."""

import gc
import json
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from gpu_case import Case, now, rewards
from mathmill.api.kinds.grpo import GRPOSettings
from mathmill.api.step import StepDescription
from mathmill.store import FolderStore
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.device import Placement, place
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.fusion import Fused
from mathmill_workloads.policies.grpo_loss import grpo_loss, step_advantages
from mathmill_workloads.policies.rollout import Rollout, by_example, tokens_in
from mathmill_workloads.runtime.context import Input, StepContext
from mathmill_workloads.sampling import Decoding, Request, Sampler, sampler_for
from mathmill_workloads.sampling.vllm_engine.backend import Vllm
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.method import Batch

CHECKED_OUTPUTS = 8


def sample(sampler: Sampler, case: Case, step: int) -> list[Rollout]:
    groups = list(zip(map(tuple, case.prompts[step]), case.lengths[step], strict=True))
    orders = [(prompt, length) for prompt, lengths in groups for length in lengths]
    requests = [Request(prompt, [seed], length) for seed, (prompt, length) in enumerate(orders)]
    drawn = sampler.sample(requests, Decoding(case.max_tokens, frozenset()))
    advantages = step_advantages([[reward] for reward in rewards(len(groups[0][1]))]) * len(groups)
    return [
        Rollout(request.prompt, one.tokens, advantage, one.log_probs, is_off_policy=case.uses_vllm)
        for request, (one,), (advantage,) in zip(requests, drawn, advantages, strict=True)
    ]


def time_steps(
    context: StepContext, given: Input, placement: Placement, case: Case
) -> list[dict[str, float]]:
    settings, folder, rows = GRPOSettings(), ModelFolder(given), []
    learner = Learner(context, folder.load_to_train(placement, case.longest), settings.optimizer)
    policy, reference = learner.model, folder.load(placement, case.longest)
    with ExitStack() as stack:
        if case.uses_vllm:
            vllm = stack.enter_context(Vllm(context, given, placement, case.longest, is_trained=True))
        for step in range(len(case.prompts)):
            began = now()
            if case.uses_vllm:
                vllm.load(policy.network, learner.plain_weights())
                rollouts = sample(vllm.sampler(lambda _: None), case, step)
                vllm.rest()
            else:
                rollouts = sample(sampler_for(policy), case, step)
            with torch.no_grad():
                for part in learner.micro_batches(rollouts):
                    for rollout, own in zip(part, by_example(reference.log_probs(part), part), strict=True):
                        rollout.reference_log_probs = own
            updating, batch = now(), Batch(rollouts, len(rollouts), tokens_in(rollouts))
            learner.sum_over(rollouts, partial(grpo_loss, policy, settings, whole=batch), "updating")
            learner.updater.step(settings.optimizer.learning_rate)
            ended = now()
            rows.append(batch.metrics | {"seconds": ended - began, "updateSeconds": ended - updating})
    return rows


def gradient_error(given: Input, placement: Placement, case: Case) -> float:
    """|ours − exact| / |exact|, where the exact gradient is of transformers' own forward pass in fp32."""
    torch.manual_seed(0)
    ours = ModelFolder(given).load_to_train(placement, case.longest)
    plain = AutoModelForCausalLM.from_pretrained(given.folder, dtype=torch.float32).to(placement.device)
    examples = [
        Example(tuple(case.prompts[0][0]), tuple(torch.randint(plain.config.vocab_size, [length]).tolist()))
        for length in case.lengths[0][0][:CHECKED_OUTPUTS]
    ]
    signs = [2 * reward - 1 for reward in rewards(len(examples))]
    scores = ours.log_probs(examples).split([len(one.completion) for one in examples])
    torch.stack([sign * own.mean() for sign, own in zip(signs, scores, strict=True)]).sum().backward()
    for sign, one in zip(signs, examples, strict=True):
        logits = plain(ours.tensor([one.inputs]), use_cache=False).logits[0, len(one.prompt) - 1 :]
        (-sign * torch.nn.functional.cross_entropy(logits, ours.tensor(one.completion))).backward()
    pairs = [(one.grad, plain.get_parameter(name).grad) for name, one in ours.network.named_parameters()]
    norm = torch.nn.utils.get_total_norm
    return float(norm([rounded - exact for rounded, exact in pairs]) / norm([exact for _, exact in pairs]))


def main(folder: Path) -> None:
    case, given = Case.read(folder), Input("Model/random", "", folder / "model")
    description = StepDescription(fingerprint="gpu", attempt=1, workload="", settings={}, outputs=[])
    context = StepContext(description, FolderStore(folder / "store"), folder)
    placement = place(context, "bf16")
    result = {"steps": time_steps(context, given, placement, case), "isFused": not Fused.has_failed}
    gc.collect()  # Frees the models, whose layers and their fused functions refer to each other.
    result["gradientError"] = gradient_error(given, placement, case)
    (folder / "mathmill.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
