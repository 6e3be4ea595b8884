# Two reward models, the seven methods, and an evaluation of each. compare.py gives all of them the seed.
# Every method takes 60 steps at one rate, on 960 questions with 8 outputs each.
apiVersion: mathmill.dev/v1alpha1
kind: RewardModelRun
metadata: {name: outcome}
spec:
  supervision: outcome
  model: {kind: PretrainRun, name: start}
  policy: {kind: PretrainRun, name: start}
  problems: [{kind: Dataset, name: reward}]
  prompt: "{question}\n"
  sampling: {maxTokens: 32}
  labelling: {samples: 4}
  epochs: 4
  batchSize: 32
  optimizer: {learningRate: 1.0e-3, schedule: cosine}
---
apiVersion: mathmill.dev/v1alpha1
kind: RewardModelRun
metadata: {name: process}
spec:
  supervision: process
  model: {kind: PretrainRun, name: start}
  policy: {kind: PretrainRun, name: start}
  problems: [{kind: Dataset, name: reward}]
  prompt: "{question}\n"
  sampling: {maxTokens: 32}
  labelling: {samples: 4}
  epochs: 4
  batchSize: 32
  optimizer: {learningRate: 1.0e-3, schedule: cosine}
---
apiVersion: mathmill.dev/v1alpha1
kind: PolicyRun
metadata: {name: rft}
spec:
  method: rft
  model: {kind: PretrainRun, name: start}
  problems: [{kind: Dataset, name: train}]
  prompt: "{question}\n"
  sampling: {maxTokens: 32}
  steps: 60
  questionsPerStep: 16
  groupSize: 8
  optimizer: {learningRate: 1.0e-4}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: rft}
spec:
  model: {kind: PolicyRun, name: rft}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question}\n"
  answerFormat: boxed
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
---
apiVersion: mathmill.dev/v1alpha1
kind: PolicyRun
metadata: {name: online-rft}
spec:
  method: onlineRft
  model: {kind: PretrainRun, name: start}
  problems: [{kind: Dataset, name: train}]
  prompt: "{question}\n"
  sampling: {maxTokens: 32}
  steps: 60
  questionsPerStep: 16
  groupSize: 8
  optimizer: {learningRate: 1.0e-4}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: online-rft}
spec:
  model: {kind: PolicyRun, name: online-rft}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question}\n"
  answerFormat: boxed
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
---
# Its log-ratio is a mean over 29 tokens, of which few differ between the two outputs, so beta is large.
apiVersion: mathmill.dev/v1alpha1
kind: PolicyRun
metadata: {name: dpo}
spec:
  method: dpo
  dpo: {beta: 50}
  model: {kind: PretrainRun, name: start}
  problems: [{kind: Dataset, name: train}]
  prompt: "{question}\n"
  sampling: {maxTokens: 32}
  steps: 60
  questionsPerStep: 16
  groupSize: 8
  optimizer: {learningRate: 1.0e-4}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: dpo}
spec:
  model: {kind: PolicyRun, name: dpo}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question}\n"
  answerFormat: boxed
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
---
apiVersion: mathmill.dev/v1alpha1
kind: PolicyRun
metadata: {name: ppo}
spec:
  method: ppo
  reward:
    model: {kind: RewardModelRun, name: outcome}
  model: {kind: PretrainRun, name: start}
  problems: [{kind: Dataset, name: train}]
  prompt: "{question}\n"
  sampling: {maxTokens: 32}
  steps: 60
  questionsPerStep: 16
  groupSize: 8
  optimizer: {learningRate: 1.0e-4}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: ppo}
spec:
  model: {kind: PolicyRun, name: ppo}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question}\n"
  answerFormat: boxed
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
---
apiVersion: mathmill.dev/v1alpha1
kind: GRPORun
metadata: {name: grpo-outcome}
spec:
  reward:
    model: {kind: RewardModelRun, name: outcome}
  model: {kind: PretrainRun, name: start}
  problems: [{kind: Dataset, name: train}]
  prompt: "{question}\n"
  sampling: {maxTokens: 32}
  steps: 60
  questionsPerStep: 16
  groupSize: 8
  optimizer: {learningRate: 1.0e-4}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: grpo-outcome}
spec:
  model: {kind: GRPORun, name: grpo-outcome}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question}\n"
  answerFormat: boxed
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
---
apiVersion: mathmill.dev/v1alpha1
kind: GRPORun
metadata: {name: grpo-process}
spec:
  reward:
    model: {kind: RewardModelRun, name: process}
  model: {kind: PretrainRun, name: start}
  problems: [{kind: Dataset, name: train}]
  prompt: "{question}\n"
  sampling: {maxTokens: 32}
  steps: 60
  questionsPerStep: 16
  groupSize: 8
  optimizer: {learningRate: 1.0e-4}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: grpo-process}
spec:
  model: {kind: GRPORun, name: grpo-process}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question}\n"
  answerFormat: boxed
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
---
# Three runs of 20 steps. Between them, the reward model learns from the policy's new outputs.
apiVersion: mathmill.dev/v1alpha1
kind: GRPORun
metadata: {name: grpo-iterative}
spec:
  iterations: 2
  retraining:
    labelling: {questions: 240}
  reward:
    model: {kind: RewardModelRun, name: outcome}
  model: {kind: PretrainRun, name: start}
  problems: [{kind: Dataset, name: train}]
  prompt: "{question}\n"
  sampling: {maxTokens: 32}
  steps: 20
  questionsPerStep: 16
  groupSize: 8
  optimizer: {learningRate: 1.0e-4}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: grpo-iterative}
spec:
  model: {kind: GRPORun, name: grpo-iterative}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question}\n"
  answerFormat: boxed
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
