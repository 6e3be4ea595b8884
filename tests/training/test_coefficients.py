"""Each method's gradient is the mean of (1/|o|) Σ_t c·∇log π, for the paper's c."""

import random

import pytest
import torch
from datasets import Dataset
from transformers import AutoModelForSequenceClassification
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

from mathmill.api.kinds.policy import PPO, PolicyRunSettings
from mathmill_workloads.policies.dpo import dpo_loss, pairs_in
from mathmill_workloads.policies.ppo import estimate, ppo_loss, value_loss
from mathmill_workloads.policies.rft import rft_loss, right_ones
from mathmill_workloads.policies.rollout import Rollout
from mathmill_workloads.training.method import Batch
from support import tiny
from support.objectives import TEMPERATURE, nudged, update, with_log_probs

BUDGETS = pytest.mark.parametrize("budget", [1, 25, 10_000])
ON_A_CPU = {"bf16": False, "gradient_checkpointing": False, "use_cpu": True, "report_to": "none"}


def groups(longest=9):
    chance = random.Random(0)
    return [
        [
            Rollout(prompt, (*chance.choices(range(2, 6), k=chance.randint(1, longest)), tiny.EOS), reward)
            for reward in rewards
        ]
        for prompt, rewards in [((2, 3, 4), [1, 0, 0, 1, 0]), ((2, 5), [0, 0]), ((6,), [1, 1, 0])]
    ]


def assert_coefficients(policy, rollouts, coefficients, count, temperature=1.0):
    plain = tiny.network()
    log_probs = tiny.padded_log_probs(plain, rollouts, temperature)
    terms = (torch.as_tensor(c) * own for c, own in zip(coefficients, log_probs, strict=True))
    (-sum(term.mean() for term in terms) / count).backward()
    assert_same_gradients(policy.network, plain)


def assert_same_gradients(ours, theirs):
    torch.testing.assert_close(tiny.gradients(ours), tiny.gradients(theirs), atol=2e-6, rtol=1e-3)


@BUDGETS
def test_rft_has_one_for_a_right_output_and_else_none(budget):
    rollouts, policy = [one for group in groups() for one in group], tiny.model()
    update(policy, right_ones(rollouts), budget, lambda part: rft_loss(policy, part, 10, TEMPERATURE))
    assert_coefficients(policy, rollouts, [one.advantage for one in rollouts], 10, TEMPERATURE)


def test_rft_is_trls_fine_tuning_where_outputs_have_one_length(tmp_path):
    rollouts, policy = right_ones([one for group in groups(longest=1) for one in group]), tiny.model()
    rows = [
        {"input_ids": [*one.prompt, *one.completion], "completion_mask": [0] * len(one.prompt) + [1, 1]}
        for one in rollouts
    ]
    config = SFTConfig(str(tmp_path), completion_only_loss=True, loss_type="nll", **ON_A_CPU)
    trainer = SFTTrainer(
        tiny.network(), config, train_dataset=Dataset.from_list(rows), processing_class=tiny.tokenizer()
    )
    theirs = trainer.compute_loss(trainer.model, trainer.data_collator(list(trainer.train_dataset)))
    theirs.backward()
    ours = update(policy, rollouts, 99, lambda part: rft_loss(policy, part, len(rollouts), 1))
    assert ours["loss"] == pytest.approx(theirs.item(), abs=1e-6)
    assert_same_gradients(policy.network, trainer.model)


def dpo_update(budget, beta):
    pairs, policy = [pair for group in groups() for pair in pairs_in(group)], tiny.model()
    rollouts = [one for pair in pairs for one in pair.members]
    assert [one.advantage for one in rollouts] == [1, 0] * 3
    with_log_probs(rollouts, "reference_log_probs", nudged(tiny.network(), 1), temperature=1)
    return pairs, policy, update(policy, pairs, budget, lambda part: dpo_loss(policy, beta, part, len(pairs)))


@BUDGETS
def test_dpo_has_beta_times_the_chance_of_the_wrong_order(budget):
    pairs, policy, _ = dpo_update(budget, beta=2)
    rollouts, coefficients = [one for pair in pairs for one in pair.members], []
    with torch.no_grad():
        own, reference = (
            tiny.padded_log_probs(one, rollouts) for one in (tiny.network(), nudged(tiny.network(), 1))
        )
    h = [(one - other).mean() for one, other in zip(own, reference, strict=True)]
    for right, wrong in zip(h[::2], h[1::2], strict=True):
        c = 2 * torch.sigmoid(2 * (wrong - right))
        coefficients += [c, -c]
    assert_coefficients(policy, rollouts, coefficients, len(pairs))


def test_dpo_is_trls_with_length_normalised_ratios(tmp_path):
    pairs, policy, ours = dpo_update(budget=30, beta=0.5)
    config = DPOConfig(str(tmp_path), beta=0.5, loss_type=["sigmoid_norm"], **ON_A_CPU)
    unused = Dataset.from_list([{"prompt": "1", "chosen": "2", "rejected": "3"}])
    trainer = DPOTrainer(
        tiny.network(),
        nudged(tiny.network(), 1),
        config,
        train_dataset=unused,
        processing_class=tiny.tokenizer(),
    )
    rows = [
        {
            "prompt_ids": list(pair.prompt),
            "chosen_ids": list(pair.right.completion),
            "rejected_ids": list(pair.wrong.completion),
        }
        for pair in pairs
    ]
    theirs = trainer.compute_loss(trainer.model, trainer.data_collator(rows))
    theirs.backward()
    assert ours["loss"] == pytest.approx(theirs.item(), abs=1e-6)
    assert_same_gradients(policy.network, trainer.model)


def test_gae_on_a_worked_case():
    # The third token is a tool's. With β = 0.1 the others' rewards are −0.1, 0.05 and 1.
    rollout = Rollout((2,), (3, 4, 5, 1), 1.0, [-1, -2, 0, -1], [-2, -1.5, -9, -1], from_tools=[2])
    estimate(rollout, [0.5, 0.2, 7, 0.6], 0.1, PPO(discount=0.9, gae_lambda=0.5))
    # δ = −0.1 + 0.9·0.2 − 0.5,  0.05 + 0.9·0.6 − 0.2,  1 − 0.6 = −0.42, 0.39, 0.4; and γλ = 0.45.
    assert rollout.advantage == pytest.approx([-0.42 + 0.45 * 0.57, 0.39 + 0.45 * 0.4, 0, 0.4])
    assert rollout.returns == pytest.approx([0.3365, 0.77, 7, 1])


@BUDGETS
def test_ppo_has_the_advantage_of_each_token_and_no_kl_term(budget):
    rollouts, policy = [one for group in groups() for one in group], tiny.model()
    with_log_probs(rollouts, "sampler_log_probs", tiny.network())
    with_log_probs(rollouts, "reference_log_probs", nudged(tiny.network(), 1))
    chance, expected = random.Random(1), []
    for one in rollouts:
        values = [chance.random() for _ in one.completion]
        rewards = -0.04 * (torch.tensor(one.sampler_log_probs) - torch.tensor(one.reference_log_probs))
        rewards[-1] += one.advantage
        deltas = rewards + torch.tensor([*values[1:], 0]) - torch.tensor(values)
        expected.append(
            [sum(0.95**gap * d for gap, d in enumerate(deltas[at:])) for at in range(len(values))]
        )
        estimate(one, values, 0.04, PPO())
    settings = PolicyRunSettings(method="ppo", sampling={"temperature": TEMPERATURE})
    update(policy, rollouts, budget, lambda part: ppo_loss(policy, settings, part, Batch(rollouts, 10)))
    assert_coefficients(policy, rollouts, expected, 10, TEMPERATURE)


def test_the_value_of_a_token_is_read_before_it(tmp_path):
    tiny.save(tmp_path, initializer_range=0.2)
    ours = tiny.opened(tmp_path).load_scorer_to_train(tiny.CPU, 99)
    assert not ours.head.weight.any()
    plain = AutoModelForSequenceClassification.from_pretrained(tmp_path, num_labels=1, pad_token_id=None)
    ours.head.weight.data.copy_(plain.score.weight)
    rollouts, loss = groups()[0], 0
    for one in rollouts:
        one.returns = [one.advantage] * len(one.completion)
        states = (one.prompt + one.completion[:at] for at in range(len(one.completion)))
        values = torch.cat([plain(torch.tensor([state])).logits[0] for state in states])
        loss += ((values - one.advantage) ** 2 / 2).mean() / len(rollouts)
    loss.backward()
    totals = update(ours, rollouts, 20, lambda part: value_loss(ours, part, Batch(rollouts, len(rollouts))))
    assert totals["loss"] == pytest.approx(loss.item(), rel=1e-5)
    torch.testing.assert_close(tiny.gradients(ours.network), tiny.gradients(plain), atol=2e-5, rtol=1e-3)
