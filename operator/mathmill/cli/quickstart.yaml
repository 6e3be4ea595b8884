# GRPO on one-step word problems, judged before and after on problems that it never trained on.
# Much of the gain comes from learning to answer briefly: an output that is cut off counts as wrong.
apiVersion: mathmill.dev/v1alpha1
kind: Model
metadata: {name: smol}
spec:
  source: {uri: "hf://HuggingFaceTB/SmolLM2-135M-Instruct"}
---
apiVersion: mathmill.dev/v1alpha1
kind: Dataset
metadata: {name: train}
spec:
  type: problems
  source: {uri: problems.jsonl}
  select: {seed: 0, take: 500}
---
apiVersion: mathmill.dev/v1alpha1
kind: Dataset
metadata: {name: held-out}
spec:
  type: problems
  source: {uri: problems.jsonl}
  select: {seed: 0, skip: 500, take: 64}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: before}
spec:
  model: {kind: Model, name: smol}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question} Answer in one short sentence."
  answerFormat: lastNumber
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
---
apiVersion: mathmill.dev/v1alpha1
kind: GRPORun
metadata: {name: quickstart}
spec:
  model: {kind: Model, name: smol}
  problems: [{kind: Dataset, name: train}]
  prompt: "{question} Answer in one short sentence."
  reward:
    rule: {answerFormat: lastNumber}
  steps: 24
  questionsPerStep: 8
  groupSize: 8
  sampling: {maxTokens: 32}
  optimizer: {learningRate: 2.0e-5}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: after}
spec:
  model: {kind: GRPORun, name: quickstart}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question} Answer in one short sentence."
  answerFormat: lastNumber
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
