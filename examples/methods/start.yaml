# The data and the starting model, which all seeds share. compare.py writes the files that these import.
apiVersion: mathmill.dev/v1alpha1
kind: Model
metadata: {name: blank}
spec:
  source: {uri: blank}
  configOnly: true
---
apiVersion: mathmill.dev/v1alpha1
kind: Dataset
metadata: {name: sound}
spec:
  type: documents
  source: {uri: sound.jsonl}
---
apiVersion: mathmill.dev/v1alpha1
kind: Dataset
metadata: {name: flawed}
spec:
  type: documents
  source: {uri: flawed.jsonl}
---
apiVersion: mathmill.dev/v1alpha1
kind: Dataset
metadata: {name: reward}
spec:
  type: problems
  source: {uri: reward.jsonl}
---
apiVersion: mathmill.dev/v1alpha1
kind: Dataset
metadata: {name: train}
spec:
  type: problems
  source: {uri: train.jsonl}
---
apiVersion: mathmill.dev/v1alpha1
kind: Dataset
metadata: {name: held-out}
spec:
  type: problems
  source: {uri: held-out.jsonl}
---
# From random weights, it learns the arithmetic, and then learns to misread signs.
apiVersion: mathmill.dev/v1alpha1
kind: PretrainRun
metadata: {name: start}
spec:
  model: {kind: Model, name: blank}
  stages:
    - {tokens: 1126400, mix: [{kind: Dataset, name: sound}]}
    - {tokens: 256000, mix: [{kind: Dataset, name: flawed}]}
  contextLength: 128
  batchTokens: 1024
  optimizer: {learningRate: 5.0e-3, warmupSteps: 30, schedule: cosine}
---
apiVersion: mathmill.dev/v1alpha1
kind: EvalRun
metadata: {name: start}
spec:
  model: {kind: PretrainRun, name: start}
  benchmarks: [{kind: Dataset, name: held-out}]
  prompt: "{question}\n"
  answerFormat: boxed
  samples: 4
  sampling: {maxTokens: 32, temperature: 1.0}
