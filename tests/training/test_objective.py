import math
import random

import pytest
import torch
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from trl import GRPOConfig, GRPOTrainer

from mathmill.api.kinds.grpo import GRPOSettings
from mathmill_workloads.policies.grpo_loss import grpo_loss, step_advantages, token_terms
from mathmill_workloads.policies.rollout import Rollout, tokens_in
from mathmill_workloads.policies.rounds import Group
from mathmill_workloads.rewards.rewarder import Score
from mathmill_workloads.solving import Solution
from mathmill_workloads.training.method import Batch
from mathmill_workloads.writing import Output
from support import tiny
from support.objectives import TEMPERATURE, nudged, update, with_log_probs

BETA, EPSILON = 0.04, 0.2
SETTINGS = GRPOSettings(sampling={"temperature": TEMPERATURE, "maxTokens": 10})
# Our settings, and TRL's.
VARIANTS = {
    "GRPO": ({}, {"loss_type": "grpo"}),
    "Dr. GRPO": (
        {"scale_advantages": False, "loss_mean": "maxTokens"},
        {"loss_type": "dr_grpo", "scale_rewards": "none"},
    ),
    "DAPO": ({"clip_range_high": 0.28, "loss_mean": "token"}, {"loss_type": "dapo", "epsilon_high": 0.28}),
    "GSPO": (
        {"ratio": "sequence", "clip_range": 0.03, "clip_range_high": 0.04},
        {"loss_type": "grpo", "importance_sampling_level": "sequence", "epsilon": 0.03, "epsilon_high": 0.04},
    ),
    "CISPO": (
        {"clip": "weight", "clip_range_high": 0.1, "loss_mean": "token"},
        {"loss_type": "cispo", "epsilon_high": 1.1},
    ),
}


def outcome_advantages(rewards, scale=True):
    return [only for (only,) in step_advantages([[reward] for reward in rewards], scale=scale)]


def our_update(policy, rollouts, budget, settings=SETTINGS):
    whole = Batch(rollouts, len(rollouts), tokens_in(rollouts))
    return update(policy, rollouts, budget, lambda part: grpo_loss(policy, settings, part, whole))


@pytest.mark.parametrize("budget", [1, 25, 10_000])
@pytest.mark.parametrize("is_first_update", [True, False])
def test_the_update_is_the_papers_however_the_batch_is_cut(budget, is_first_update):
    chance, rollouts = random.Random(0), []
    for prompt, rewards in [((2, 3, 4), [1, 0, 0, 1]), ((2, 5), [0, 0, 0, 0]), ((6,), [0, 0, 1, 0])]:
        for advantage in outcome_advantages(rewards):
            # The last token is EOS, which is also this model's padding.
            tokens = (*chance.choices(range(2, 5), k=chance.randrange(12)), tiny.EOS)
            rollouts.append(Rollout(prompt, tokens, advantage, [0.0] * len(tokens)))
    with_log_probs(rollouts, "reference_log_probs", nudged(tiny.network(), 1))
    if not is_first_update:
        with_log_probs(rollouts, "old_log_probs", nudged(tiny.network(), 2))
    policy, plain = tiny.model(), tiny.network()
    ours = our_update(policy, rollouts, budget)

    networks = (
        plain,
        tiny.network() if is_first_update else nudged(tiny.network(), 2),
        nudged(tiny.network(), 1),
    )
    objective = 0
    for rollout, new, old, reference in zip(
        rollouts, *(tiny.padded_log_probs(one, rollouts, TEMPERATURE) for one in networks), strict=True
    ):
        rho, u, a = new.exp() / old.exp().detach(), reference.exp().detach() / new.exp(), rollout.advantage
        terms = torch.min(rho * a, rho.clip(1 - EPSILON, 1 + EPSILON) * a) - BETA * (u - u.log() - 1)
        objective += terms.mean() / len(rollouts)
    (-objective).backward()

    assert ours["loss"] == pytest.approx(-objective.item(), abs=1e-6)
    assert (ours["clipRate"] > 0) != is_first_update
    torch.testing.assert_close(tiny.gradients(policy.network), tiny.gradients(plain), atol=2e-6, rtol=1e-3)


@pytest.mark.parametrize(("variant", "updates"), [("GRPO", 1), *((name, 2) for name in VARIANTS)])
def test_advantages_loss_and_gradients_match_trl_on_its_rollouts(tmp_path, variant, updates):
    settings = SETTINGS.model_copy(update=VARIANTS[variant][0])
    rewards = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 1.0, 1.0]
    config = GRPOConfig(
        output_dir=str(tmp_path / "trl"),
        num_generations=4,
        per_device_train_batch_size=12,
        max_completion_length=10,
        temperature=TEMPERATURE,
        num_iterations=updates,
        beta=BETA,
        use_bias_correction_kl=False,
        vllm_importance_sampling_correction=False,
        bf16=False,
        gradient_checkpointing=False,
        use_cpu=True,
        report_to="none",
        **VARIANTS[variant][1],
    )
    problems = Dataset.from_dict({"prompt": ["1+2?", "3?", "0+0+1?"]})
    folder = str(tiny.save(tmp_path / "model", initializer_range=0.2))
    trainer = GRPOTrainer(folder, lambda **_: rewards, args=config, train_dataset=problems)
    trainer.model.train()
    trainer.current_gradient_accumulation_steps = 1
    nudged(trainer.ref_model, 1)
    batch = trainer._generate_and_score_completions([row for row in problems for _ in range(4)])

    def unpadded(name):
        return [
            tuple(row[mask.bool()].tolist())
            for row, mask in zip(batch[f"{name}_ids"], batch[f"{name}_mask"], strict=True)
        ]

    advantages = [
        value
        for at in (0, 4, 8)
        for value in outcome_advantages(rewards[at : at + 4], settings.scale_advantages)
    ]
    assert advantages == pytest.approx(batch["advantages"].tolist(), abs=1e-5)
    rollouts = [
        Rollout(prompt, tokens, advantage, [0.0] * len(tokens))
        for prompt, tokens, advantage in zip(
            unpadded("prompt"), unpadded("completion"), advantages, strict=True
        )
    ]
    with_log_probs(rollouts, "reference_log_probs", nudged(tiny.network(), 1))
    policy = tiny.model()
    if updates > 1:
        with_log_probs(rollouts, "old_log_probs", tiny.network())
        nudged(policy.network, 2)
        nudged(trainer.model, 2)

    theirs = trainer.compute_loss(trainer.model, batch)
    theirs.backward()
    ours = our_update(policy, rollouts, 30, settings)
    assert ours["loss"] == pytest.approx(theirs.item(), abs=1e-6)
    assert (ours["clipRate"] > 0) == (updates > 1)
    torch.testing.assert_close(
        tiny.gradients(policy.network), tiny.gradients(trainer.model), atol=2e-6, rtol=1e-3
    )


@given(st.floats(-1e6, 1e6), st.integers(2, 70))
def test_equal_rewards_give_exactly_no_advantage(reward, size):
    assert outcome_advantages([reward] * size) == [0.0] * size


def test_a_tokens_process_advantage_sums_the_steps_that_end_at_or_after_it():
    # In units of 0.3 the rewards lie [1, 1, 0], [0, −0.5] and [−1.5] from their mean of 0.5.
    # The squares sum to 4.5, so the std is √(4.5/5) units.
    rewards, ends = [[0.8, 0.8, 0.5], [0.5, 0.35], [0.05]], [[1, 2, 5], [0, 2], [1]]
    by_token = [[2, 2, 1, 0, 0, 0], [-0.5, -0.5, -0.5], [-1.5, -1.5]]
    unit = 0.3 / (math.sqrt(0.9) * 0.3 + 1e-4)

    solutions = [Solution(Output((2,), (3,) * (own[-1] + 1)), None, False) for own in ends]
    scores = [Score(0, {}, *pair) for pair in zip(rewards, ends, strict=True)]
    rollouts = Group(None, solutions, scores, step_advantages(rewards)).rollouts(is_off_policy=False)
    assert [list(one.advantages()) for one in rollouts] == [
        pytest.approx([unit * value for value in row]) for row in by_token
    ]


def test_a_sequence_ratio_keeps_each_steps_own_advantage():
    def gradients(**changes):
        rollouts = [Rollout((2, 3), (4, 5, 6, tiny.EOS), [1.0, 1.0, -1.0, -1.0], [0.0] * 4)]
        our_update(policy := tiny.model(), rollouts, 99, SETTINGS.model_copy(update=changes))
        return tiny.gradients(policy.network)

    torch.testing.assert_close(gradients(ratio="sequence"), gradients())


def loss_and_gradient(log_prob, old, reference, advantage):
    leaf = torch.tensor([log_prob], requires_grad=True)
    others = (torch.tensor([value]) for value in (old, reference, advantage))
    loss = -token_terms(leaf, *others, SETTINGS)[0]
    loss.backward()
    return loss.item(), leaf.grad.item()


@pytest.mark.parametrize("advantage", [-1.5, 0.0, 2.0])
def test_the_gradients_coefficient_is_a_plus_beta_times_u_minus_one(advantage):
    _, gradient = loss_and_gradient(-2.0, -2.0, -1.0, advantage)
    assert -gradient == pytest.approx(advantage + BETA * (math.e - 1))


@pytest.mark.parametrize("advantage", [-1.0, 0.0, 1.0])
@pytest.mark.parametrize("log_probs", [(-200.0, -200.0, 0.0), (0.0, -200.0, -200.0), (-200.0, 0.0, 0.0)])
def test_extreme_ratios_stay_finite(log_probs, advantage):
    assert all(map(math.isfinite, loss_and_gradient(*log_probs, advantage)))
