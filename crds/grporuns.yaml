# Written by `make generate` from the schemas.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: grporuns.mathmill.dev
spec:
  group: mathmill.dev
  scope: Namespaced
  names:
    kind: GRPORun
    plural: grporuns
    categories:
    - mathmill
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Step
      type: integer
      jsonPath: .status.progress.step
    - name: Total
      type: integer
      jsonPath: .status.progress.total
    - name: ETA
      type: integer
      jsonPath: .status.progress.etaSeconds
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
    schema:
      openAPIV3Schema:
        description: 'Trains a policy by Group Relative Policy Optimisation: outcome,
          process or iterative. Outputs: model, metrics, rollouts, checkpoint, reward-model.'
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: 'Trains a policy by Group Relative Policy Optimisation: outcome,
              process or iterative.'
            properties:
              revision:
                description: Any text. Changing it runs this resource's own steps
                  afresh.
                x-kubernetes-int-or-string: true
              suspend:
                description: 'Holds the resource''s steps until it is unset. They
                  then resume from their checkpoints. Default: false.'
                type: boolean
              retry:
                description: 'How often a step that crashed is tried again. Changing
                  it gives a failed step new attempts. Default: 2.'
                minimum: 0
                type: integer
              seed:
                description: 'Seeds every random choice of training and sampling.
                  Default: 0.'
                minimum: 0
                type: integer
              compute:
                description: What the steps run on.
                properties:
                  gpus:
                    minimum: 0
                    type: integer
                    description: GPUs on each node. Unset, a local run takes one if
                      there is one, and a cluster gives its default.
                  cpu:
                    pattern: ^([0-9]+(\.[0-9]+)?|[0-9]+m)$
                    x-kubernetes-preserve-unknown-fields: true
                    description: CPU cores, as in Kubernetes. Locally it caps the
                      number of threads.
                  env:
                    description: Environment variables. Lineage records their names,
                      and only a hash of each value.
                    type: object
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                  checkpointSeconds:
                    description: 'Time between checkpoints. Default: 600.'
                    minimum: 0
                    type: number
                  gracePeriodSeconds:
                    description: 'Time that a stopped step has to write a checkpoint.
                      Default: 120.'
                    exclusiveMinimum: true
                    type: number
                    minimum: 0
                  microBatchTokens:
                    exclusiveMinimum: true
                    type: integer
                    description: Tokens in one forward and backward pass. Lower it
                      to save memory; the update stays the same.
                    minimum: 0
                  samplingBatchTokens:
                    exclusiveMinimum: true
                    type: integer
                    description: Tokens that the built-in sampler's attention cache
                      may hold. Lower it to save memory.
                    minimum: 0
                  sampler:
                    description: What samples a model's outputs, and on which of the
                      GPUs.
                    properties:
                      backend:
                        description: '`auto` is vLLM on a GPU, if it is installed,
                          and otherwise the built-in sampler. Default: "auto".'
                        enum:
                        - auto
                        - vllm
                        - builtin
                        type: string
                      gpus:
                        description: 'How many of each node''s `gpus` only sample
                          while a policy trains. At 0, each does both by turns. Default:
                          0.'
                        minimum: 0
                        type: integer
                      tensorParallel:
                        description: 'The GPUs of one node over which each vLLM engine
                          divides the model. Default: 1.'
                        exclusiveMinimum: true
                        type: integer
                        minimum: 0
                      memoryShare:
                        exclusiveMaximum: true
                        exclusiveMinimum: true
                        type: number
                        description: The part of each GPU's memory that vLLM takes;
                          by default, 0.4 beside another model and else 0.85.
                        minimum: 0
                        maximum: 1
                      timeoutSeconds:
                        description: 'An engine that has work and is silent for this
                          long counts as crashed. Default: 600.'
                        exclusiveMinimum: true
                        type: number
                        minimum: 0
                    type: object
                    x-kubernetes-validations:
                    - message: 'gpus and tensorParallel are for vLLM, and not for
                        backend: builtin'
                      rule: self.?backend.orValue('') != 'builtin' || self.?gpus.orValue(0)
                        == 0 && self.?tensorParallel.orValue(1) == 1
                    - message: gpus must be a multiple of tensorParallel
                      rule: self.?gpus.orValue(0) % self.?tensorParallel.orValue(1)
                        == 0
                  nodes:
                    description: 'The number of nodes: DeepSpeed joins them in training,
                      else Ray. Locally they share the machine. Default: 1.'
                    exclusiveMinimum: true
                    type: integer
                    minimum: 0
                  zero:
                    description: 'What several devices divide among them: 1 the optimiser,
                      2 the gradients too, 3 the weights too. Default: 2.'
                    maximum: 3
                    minimum: 1
                    type: integer
                  offload:
                    description: 'Holds the optimiser in the CPU''s memory and, with
                      `zero: 3`, the weights too. Default: false.'
                    type: boolean
                  activationCheckpointing:
                    description: 'Computes each layer again for the backward pass:
                      about a third more time, for far less memory. Default: false.'
                    type: boolean
                  tracking:
                    description: Where else a training run's metrics go.
                    properties:
                      tensorboard:
                        description: Writes event files for TensorBoard.
                        properties:
                          folder:
                            description: What to give `tensorboard --logdir`. On a
                              cluster it must be on one of `compute.volumes`.
                            maxLength: 512
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a path, not an address
                              rule: '!self.contains(''://'')'
                        required:
                        - folder
                        type: object
                      mlflow:
                        description: Sends to an MLflow server.
                        properties:
                          url:
                            description: The server's address.
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: 'must start with http:// or https://, and hold
                                no credentials or query: lineage records it'
                              rule: self.matches('^https?://[^/@?# ][^@?# ]*$')
                          experiment:
                            description: 'The experiment that holds the run. It is
                              made if it does not exist. Default: "mathmill".'
                            minLength: 1
                            type: string
                        required:
                        - url
                        type: object
                      wandb:
                        description: Sends to Weights & Biases.
                        properties:
                          project:
                            description: The project that holds the run.
                            minLength: 1
                            type: string
                          entity:
                            type: string
                            description: The team that owns the project; by default,
                              that of the API key.
                          url:
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: 'must start with http:// or https://, and hold
                                no credentials or query: lineage records it'
                              rule: self.matches('^https?://[^/@?# ][^@?# ]*$')
                            description: A server of your own, in place of W&B's service.
                          offlineFolder:
                            maxLength: 512
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a path, not an address
                              rule: '!self.contains(''://'')'
                            description: Sends nothing, and writes here for `wandb
                              sync`. On a cluster it must be on a volume.
                        required:
                        - project
                        type: object
                      secretRef:
                        description: 'Cluster only: the trackers'' credentials, as
                          variables. Locally they come from the usual ones.'
                        properties:
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                  rayAddress:
                    type: string
                    description: A Ray cluster for the steps that work on pages or
                      documents, as `ray://host:10001` or `host:6379`.
                  memory:
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                    x-kubernetes-int-or-string: true
                    description: 'Cluster only: memory on each node.'
                  scratch:
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                    x-kubernetes-int-or-string: true
                    description: 'Cluster only: scratch disk on each node.'
                  image:
                    type: string
                    description: 'Cluster only: the workload image.'
                  queue:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: 'Cluster only: a Kueue queue.'
                  nodeSelector:
                    description: 'Cluster only: labels that the nodes must have.'
                    type: object
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                  tolerations:
                    description: 'Cluster only: taints that the step tolerates.'
                    type: array
                    items:
                      description: A node taint that the step tolerates.
                      properties:
                        key:
                          type: string
                          description: The taint's key.
                        operator:
                          description: 'How `value` is compared. Default: "Equal".'
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          x-kubernetes-int-or-string: true
                          description: The taint's value.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                          description: The taint's effect.
                      type: object
                  priorityClass:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: 'Cluster only: the pods'' priority class.'
                  volumes:
                    description: 'Cluster only: claims to mount.'
                    type: array
                    items:
                      description: A PersistentVolumeClaim to mount.
                      properties:
                        claimName:
                          description: The claim, in the resource's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        mountPath:
                          description: Where it appears.
                          type: string
                        readOnly:
                          description: 'Whether writes are refused. Default: true.'
                          type: boolean
                      required:
                      - claimName
                      - mountPath
                      type: object
                  profile:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: 'Cluster only: a profile that an administrator defined.'
                  progressDeadlineSeconds:
                    description: 'Cluster only: a running step that reports no progress
                      for this long counts as crashed. Default: 3600.'
                    exclusiveMinimum: true
                    type: number
                    minimum: 0
                  steps:
                    description: Overrides for single steps, by the names that `mathmill
                      plan` shows. `train` covers `train-500` too.
                    maxProperties: 256
                    type: object
                    additionalProperties:
                      description: What one step runs on.
                      properties:
                        gpus:
                          minimum: 0
                          type: integer
                          description: GPUs on each node. Unset, a local run takes
                            one if there is one, and a cluster gives its default.
                        cpu:
                          pattern: ^([0-9]+(\.[0-9]+)?|[0-9]+m)$
                          x-kubernetes-preserve-unknown-fields: true
                          description: CPU cores, as in Kubernetes. Locally it caps
                            the number of threads.
                        env:
                          description: Environment variables. Lineage records their
                            names, and only a hash of each value.
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                        checkpointSeconds:
                          description: 'Time between checkpoints. Default: 600.'
                          minimum: 0
                          type: number
                        gracePeriodSeconds:
                          description: 'Time that a stopped step has to write a checkpoint.
                            Default: 120.'
                          exclusiveMinimum: true
                          type: number
                          minimum: 0
                        microBatchTokens:
                          exclusiveMinimum: true
                          type: integer
                          description: Tokens in one forward and backward pass. Lower
                            it to save memory; the update stays the same.
                          minimum: 0
                        samplingBatchTokens:
                          exclusiveMinimum: true
                          type: integer
                          description: Tokens that the built-in sampler's attention
                            cache may hold. Lower it to save memory.
                          minimum: 0
                        sampler:
                          description: What samples a model's outputs, and on which
                            of the GPUs.
                          properties:
                            backend:
                              description: '`auto` is vLLM on a GPU, if it is installed,
                                and otherwise the built-in sampler. Default: "auto".'
                              enum:
                              - auto
                              - vllm
                              - builtin
                              type: string
                            gpus:
                              description: 'How many of each node''s `gpus` only sample
                                while a policy trains. At 0, each does both by turns.
                                Default: 0.'
                              minimum: 0
                              type: integer
                            tensorParallel:
                              description: 'The GPUs of one node over which each vLLM
                                engine divides the model. Default: 1.'
                              exclusiveMinimum: true
                              type: integer
                              minimum: 0
                            memoryShare:
                              exclusiveMaximum: true
                              exclusiveMinimum: true
                              type: number
                              description: The part of each GPU's memory that vLLM
                                takes; by default, 0.4 beside another model and else
                                0.85.
                              minimum: 0
                              maximum: 1
                            timeoutSeconds:
                              description: 'An engine that has work and is silent
                                for this long counts as crashed. Default: 600.'
                              exclusiveMinimum: true
                              type: number
                              minimum: 0
                          type: object
                          x-kubernetes-validations:
                          - message: 'gpus and tensorParallel are for vLLM, and not
                              for backend: builtin'
                            rule: self.?backend.orValue('') != 'builtin' || self.?gpus.orValue(0)
                              == 0 && self.?tensorParallel.orValue(1) == 1
                          - message: gpus must be a multiple of tensorParallel
                            rule: self.?gpus.orValue(0) % self.?tensorParallel.orValue(1)
                              == 0
                        nodes:
                          description: 'The number of nodes: DeepSpeed joins them
                            in training, else Ray. Locally they share the machine.
                            Default: 1.'
                          exclusiveMinimum: true
                          type: integer
                          minimum: 0
                        zero:
                          description: 'What several devices divide among them: 1
                            the optimiser, 2 the gradients too, 3 the weights too.
                            Default: 2.'
                          maximum: 3
                          minimum: 1
                          type: integer
                        offload:
                          description: 'Holds the optimiser in the CPU''s memory and,
                            with `zero: 3`, the weights too. Default: false.'
                          type: boolean
                        activationCheckpointing:
                          description: 'Computes each layer again for the backward
                            pass: about a third more time, for far less memory. Default:
                            false.'
                          type: boolean
                        tracking:
                          description: Where else a training run's metrics go.
                          properties:
                            tensorboard:
                              description: Writes event files for TensorBoard.
                              properties:
                                folder:
                                  description: What to give `tensorboard --logdir`.
                                    On a cluster it must be on one of `compute.volumes`.
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a path, not an address
                                    rule: '!self.contains(''://'')'
                              required:
                              - folder
                              type: object
                            mlflow:
                              description: Sends to an MLflow server.
                              properties:
                                url:
                                  description: The server's address.
                                  maxLength: 512
                                  type: string
                                  x-kubernetes-validations:
                                  - message: 'must start with http:// or https://,
                                      and hold no credentials or query: lineage records
                                      it'
                                    rule: self.matches('^https?://[^/@?# ][^@?# ]*$')
                                experiment:
                                  description: 'The experiment that holds the run.
                                    It is made if it does not exist. Default: "mathmill".'
                                  minLength: 1
                                  type: string
                              required:
                              - url
                              type: object
                            wandb:
                              description: Sends to Weights & Biases.
                              properties:
                                project:
                                  description: The project that holds the run.
                                  minLength: 1
                                  type: string
                                entity:
                                  type: string
                                  description: The team that owns the project; by
                                    default, that of the API key.
                                url:
                                  maxLength: 512
                                  type: string
                                  x-kubernetes-validations:
                                  - message: 'must start with http:// or https://,
                                      and hold no credentials or query: lineage records
                                      it'
                                    rule: self.matches('^https?://[^/@?# ][^@?# ]*$')
                                  description: A server of your own, in place of W&B's
                                    service.
                                offlineFolder:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a path, not an address
                                    rule: '!self.contains(''://'')'
                                  description: Sends nothing, and writes here for
                                    `wandb sync`. On a cluster it must be on a volume.
                              required:
                              - project
                              type: object
                            secretRef:
                              description: 'Cluster only: the trackers'' credentials,
                                as variables. Locally they come from the usual ones.'
                              properties:
                                name:
                                  description: The Secret's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          type: object
                        rayAddress:
                          type: string
                          description: A Ray cluster for the steps that work on pages
                            or documents, as `ray://host:10001` or `host:6379`.
                        memory:
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                          x-kubernetes-int-or-string: true
                          description: 'Cluster only: memory on each node.'
                        scratch:
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                          x-kubernetes-int-or-string: true
                          description: 'Cluster only: scratch disk on each node.'
                        image:
                          type: string
                          description: 'Cluster only: the workload image.'
                        queue:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                          description: 'Cluster only: a Kueue queue.'
                        nodeSelector:
                          description: 'Cluster only: labels that the nodes must have.'
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                        tolerations:
                          description: 'Cluster only: taints that the step tolerates.'
                          type: array
                          items:
                            description: A node taint that the step tolerates.
                            properties:
                              key:
                                type: string
                                description: The taint's key.
                              operator:
                                description: 'How `value` is compared. Default: "Equal".'
                                enum:
                                - Equal
                                - Exists
                                type: string
                              value:
                                x-kubernetes-int-or-string: true
                                description: The taint's value.
                              effect:
                                enum:
                                - NoSchedule
                                - PreferNoSchedule
                                - NoExecute
                                type: string
                                description: The taint's effect.
                            type: object
                        priorityClass:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                          description: 'Cluster only: the pods'' priority class.'
                        volumes:
                          description: 'Cluster only: claims to mount.'
                          type: array
                          items:
                            description: A PersistentVolumeClaim to mount.
                            properties:
                              claimName:
                                description: The claim, in the resource's namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              mountPath:
                                description: Where it appears.
                                type: string
                              readOnly:
                                description: 'Whether writes are refused. Default:
                                  true.'
                                type: boolean
                            required:
                            - claimName
                            - mountPath
                            type: object
                        profile:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                          description: 'Cluster only: a profile that an administrator
                            defined.'
                        progressDeadlineSeconds:
                          description: 'Cluster only: a running step that reports
                            no progress for this long counts as crashed. Default:
                            3600.'
                          exclusiveMinimum: true
                          type: number
                          minimum: 0
                      type: object
                      x-kubernetes-validations:
                      - message: sampler.gpus must be fewer than gpus, which counts
                          them and the trainer's
                        rule: self.?gpus.orValue(0) == 0 || self.?sampler.?gpus.orValue(0)
                          < self.gpus
                      - message: gpus must be a multiple of sampler.tensorParallel
                        rule: self.?sampler.?gpus.orValue(0) > 0 || self.?gpus.orValue(0)
                          % self.?sampler.?tensorParallel.orValue(1) == 0
                type: object
                x-kubernetes-validations:
                - message: sampler.gpus must be fewer than gpus, which counts them
                    and the trainer's
                  rule: self.?gpus.orValue(0) == 0 || self.?sampler.?gpus.orValue(0)
                    < self.gpus
                - message: gpus must be a multiple of sampler.tensorParallel
                  rule: self.?sampler.?gpus.orValue(0) > 0 || self.?gpus.orValue(0)
                    % self.?sampler.?tensorParallel.orValue(1) == 0
              mode:
                description: 'How maths is solved: by reasoning (`cot`), by a program
                  (`pot`), or by both in turns (`tools`). Default: "cot".'
                enum:
                - cot
                - pot
                - tools
                type: string
              prompt:
                type: string
                x-kubernetes-validations:
                - message: must hold {question}
                  rule: self.contains('{question}')
                - message: holds a control character. Inside double quotes, write
                    each backslash twice, as in \\boxed
                  rule: '!self.matches(r''[\x00-\x08\x0b\x0c\x0e-\x1f]'')'
                description: The user's turn; `{question}` is replaced. By default
                  it suits the mode, and the problem's kind.
              programs:
                description: Limits on the programs that the model writes.
                properties:
                  seconds:
                    description: 'The time that it may take. Default: 10.'
                    exclusiveMinimum: true
                    maximum: 600
                    type: number
                    minimum: 0
                  memoryMib:
                    description: 'The memory that it may use. Default: 1024.'
                    maximum: 65536
                    minimum: 64
                    type: integer
                  outputCharacters:
                    description: 'How much of what it prints is kept. Default: 1000.'
                    maximum: 100000
                    minimum: 10
                    type: integer
                  rounds:
                    description: 'With tools: the most programs that one output may
                      run. Default: 4.'
                    maximum: 32
                    minimum: 1
                    type: integer
                type: object
              sampling:
                description: How outputs are drawn.
                properties:
                  maxTokens:
                    description: 'The longest output, in tokens. Default: 1024.'
                    exclusiveMinimum: true
                    type: integer
                    minimum: 0
                  temperature:
                    description: 'Divides the logits, in sampling and in the loss.
                      Default: 1.'
                    exclusiveMinimum: true
                    type: number
                    minimum: 0
                type: object
              precision:
                description: 'The arithmetic: `auto` is bf16 on a GPU and fp32 on
                  a CPU. Master weights are always fp32. Default: "auto".'
                enum:
                - auto
                - fp32
                - bf16
                type: string
              reward:
                description: How outputs are scored.
                properties:
                  rule:
                    description: Compares the output's answer with the problem's.
                      Its accuracy is logged whatever its weight.
                    properties:
                      answerFormat:
                        description: 'The answer is the last `\boxed{}`, or the last
                          number. Unset, a reward model''s own format holds. Default:
                          "boxed".'
                        enum:
                        - boxed
                        - lastNumber
                        type: string
                      weight:
                        description: 'The reward for a right answer. Beside a `model`
                          or `function`, it is 0 unless `rule` is given. Default:
                          1.'
                        minimum: 0
                        type: number
                    type: object
                  model:
                    description: A reward model, whose score is the chance that an
                      output, or a step, is good.
                    properties:
                      kind:
                        description: The resource's kind.
                        type: string
                        enum:
                        - GRPORun
                        - RewardModelRun
                      name:
                        description: The resource's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      output:
                        type: string
                        description: Which output; by default, the kind's first.
                        pattern: ^reward-model(-(step-)?[0-9]+)?$
                      digest:
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                        description: Pins one artifact, so that later edits to that
                          resource are not followed.
                      weight:
                        description: 'What its score is multiplied by. Default: 1.'
                        exclusiveMinimum: true
                        type: number
                        minimum: 0
                    required:
                    - kind
                    - name
                    type: object
                  function:
                    description: A `RewardFunction`.
                    properties:
                      kind:
                        description: The resource's kind.
                        type: string
                        enum:
                        - RewardFunction
                      name:
                        description: The resource's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      output:
                        type: string
                        description: Which output; by default, the kind's first.
                        enum:
                        - function
                      digest:
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                        description: Pins one artifact, so that later edits to that
                          resource are not followed.
                      weight:
                        description: 'What its score is multiplied by. Default: 1.'
                        exclusiveMinimum: true
                        type: number
                        minimum: 0
                    required:
                    - kind
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: rule.weight is 0, so it needs a model or a function
                  rule: has(self.model) || has(self.__function__) || self.?rule.?weight.orValue(1.0)
                    > 0.0
              heldOut:
                description: Problems on which greedy accuracy is measured during
                  the run.
                properties:
                  every:
                    exclusiveMinimum: true
                    type: integer
                    description: Steps between measurements; by default, a tenth of
                      the run. Its start and end count too.
                    minimum: 0
                  problems:
                    description: The problems to measure it on.
                    maxItems: 64
                    minItems: 1
                    type: array
                    items:
                      description: An output of another resource in the same namespace.
                      properties:
                        kind:
                          description: The resource's kind.
                          type: string
                          enum:
                          - Dataset
                        name:
                          description: The resource's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        output:
                          type: string
                          description: Which output; by default, the kind's first.
                          enum:
                          - dataset
                        digest:
                          pattern: ^sha256:[0-9a-f]{64}$
                          type: string
                          description: Pins one artifact, so that later edits to that
                            resource are not followed.
                      required:
                      - kind
                      - name
                      type: object
                required:
                - problems
                type: object
              steps:
                exclusiveMinimum: true
                type: integer
                description: Optimiser steps; by default, one pass over the problems.
                minimum: 0
              questionsPerStep:
                description: 'Questions in each batch. Default: 16.'
                exclusiveMinimum: true
                type: integer
                minimum: 0
              groupSize:
                description: 'G, the outputs sampled for each question. Default: 64.'
                minimum: 2
                type: integer
              updatesPerRound:
                description: 'Optimiser steps taken on each sampled batch. Default:
                  1.'
                exclusiveMinimum: true
                type: integer
                minimum: 0
              overlapSampling:
                description: 'Samples each batch while the one before is trained on,
                  so from weights that are one batch old. Default: false.'
                type: boolean
              klCoefficient:
                description: 'β, the weight of the KL term. At 0, no reference model
                  is loaded. Default: 0.04.'
                minimum: 0
                type: number
              clipRange:
                description: 'ε, the clip on the probability ratio. Default: 0.2.'
                exclusiveMaximum: true
                exclusiveMinimum: true
                type: number
                minimum: 0
                maximum: 1
              optimizer:
                description: The optimiser.
                properties:
                  learningRate:
                    description: 'The peak rate. Default: 1e-06.'
                    exclusiveMinimum: true
                    type: number
                    minimum: 0
                  warmupSteps:
                    description: 'Steps over which the rate rises linearly to its
                      peak. Default: 0.'
                    minimum: 0
                    type: integer
                  schedule:
                    description: '`step` drops to 31.6% of the peak at 80% of the
                      run, and to 10% at 90%. `cosine` ends at 10%. Default: "constant".'
                    enum:
                    - constant
                    - step
                    - cosine
                    type: string
                  beta1:
                    description: 'Decay of the gradient''s mean. Default: 0.9.'
                    exclusiveMaximum: true
                    minimum: 0
                    type: number
                    maximum: 1
                  beta2:
                    description: 'Decay of the gradient''s square. Default: 0.95.'
                    exclusiveMaximum: true
                    minimum: 0
                    type: number
                    maximum: 1
                  weightDecay:
                    description: 'Decoupled weight decay, on matrices only. Default:
                      0.'
                    minimum: 0
                    type: number
                  maxGradientNorm:
                    description: 'The norm that gradients are clipped to. Default:
                      1.'
                    exclusiveMinimum: true
                    type: number
                    minimum: 0
                type: object
              lora:
                description: Trains adapters instead of the weights. The model without
                  them is then the reference.
                properties:
                  rank:
                    description: 'The rank of each adapter. Default: 16.'
                    exclusiveMinimum: true
                    type: integer
                    minimum: 0
                  alpha:
                    description: 'An adapter''s output is scaled by `alpha / rank`.
                      Default: 32.'
                    exclusiveMinimum: true
                    type: number
                    minimum: 0
                  modules:
                    description: The layers' names, such as `q_proj`; by default,
                      every linear layer but the output's.
                    maxItems: 64
                    type: array
                    items:
                      maxLength: 200
                      minLength: 1
                      type: string
                type: object
              supervision:
                enum:
                - outcome
                - process
                type: string
                description: Whether an output has one reward, or each of its steps;
                  by default, as the reward model was trained.
              scaleAdvantages:
                description: 'Whether advantages are divided by the group''s std.
                  Dr. GRPO sets `false`. Default: true.'
                type: boolean
              lossMean:
                description: 'Divides an output''s loss by its own length, by the
                  batch''s mean length (DAPO), or by `maxTokens`. Default: "output".'
                enum:
                - output
                - token
                - maxTokens
                type: string
              clipRangeHigh:
                exclusiveMinimum: true
                type: number
                description: The ratio's upper clip is 1 plus this; by default, `clipRange`.
                  DAPO sets 0.28.
                minimum: 0
              clip:
                description: 'With `weight` (CISPO), the ratio is only capped, and
                  every token keeps its gradient. Default: "objective".'
                enum:
                - objective
                - weight
                type: string
              ratio:
                description: 'With `sequence` (GSPO), each token takes the geometric
                  mean of its output''s ratios. Default: "token".'
                enum:
                - token
                - sequence
                type: string
              dynamicSampling:
                description: 'DAPO: groups of equal rewards are dropped, and replaced
                  from up to this many further batches. Default: 0.'
                maximum: 100
                minimum: 0
                type: integer
              model:
                description: The policy to start from, which is also the reference
                  of the KL term.
                properties:
                  kind:
                    description: The resource's kind.
                    type: string
                    enum:
                    - GRPORun
                    - Model
                    - PolicyRun
                    - PretrainRun
                    - SFTRun
                  name:
                    description: The resource's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  output:
                    type: string
                    description: Which output; by default, the kind's first.
                    pattern: ^model(-(step-)?[0-9]+)?$
                  digest:
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                    description: Pins one artifact, so that later edits to that resource
                      are not followed.
                required:
                - kind
                - name
                type: object
              problems:
                description: The problems to train on.
                minItems: 1
                type: array
                items:
                  description: An output of another resource in the same namespace.
                  properties:
                    kind:
                      description: The resource's kind.
                      type: string
                      enum:
                      - Dataset
                    name:
                      description: The resource's name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    output:
                      type: string
                      description: Which output; by default, the kind's first.
                      enum:
                      - dataset
                    digest:
                      pattern: ^sha256:[0-9a-f]{64}$
                      type: string
                      description: Pins one artifact, so that later edits to that
                        resource are not followed.
                  required:
                  - kind
                  - name
                  type: object
              iterations:
                description: 'Further runs of `steps`, each with the reward model
                  trained further and the reference moved up. Default: 0.'
                maximum: 20
                minimum: 0
                type: integer
              retraining:
                description: How iterations train the reward model further. What is
                  not stated is as it was first trained.
                properties:
                  labelling:
                    description: How many of the policy's outputs are labelled.
                    properties:
                      questions:
                        exclusiveMinimum: true
                        type: integer
                        description: Questions to sample on, which each version draws
                          afresh; by default, all.
                        minimum: 0
                      samples:
                        description: 'Outputs for each question. Default: 16.'
                        exclusiveMinimum: true
                        type: integer
                        minimum: 0
                      continuations:
                        description: 'For process labels: a step is good if any of
                          this many continuations reaches the right answer. Default:
                          8.'
                        exclusiveMinimum: true
                        type: integer
                        minimum: 0
                    type: object
                  replay:
                    description: 'After an earlier version: the share of the training
                      rows that comes from earlier labels. Default: 0.1.'
                    maximum: 0.9
                    minimum: 0
                    type: number
                  epochs:
                    description: 'Passes over the training rows. Default: 1.'
                    exclusiveMinimum: true
                    type: number
                    minimum: 0
                  batchSize:
                    description: 'Solutions in each optimiser step. Default: 256.'
                    exclusiveMinimum: true
                    type: integer
                    minimum: 0
                  optimizer:
                    description: The optimiser.
                    properties:
                      learningRate:
                        description: 'The peak rate. Default: 2e-05.'
                        exclusiveMinimum: true
                        type: number
                        minimum: 0
                      warmupSteps:
                        description: 'Steps over which the rate rises linearly to
                          its peak. Default: 0.'
                        minimum: 0
                        type: integer
                      schedule:
                        description: '`step` drops to 31.6% of the peak at 80% of
                          the run, and to 10% at 90%. `cosine` ends at 10%. Default:
                          "constant".'
                        enum:
                        - constant
                        - step
                        - cosine
                        type: string
                      beta1:
                        description: 'Decay of the gradient''s mean. Default: 0.9.'
                        exclusiveMaximum: true
                        minimum: 0
                        type: number
                        maximum: 1
                      beta2:
                        description: 'Decay of the gradient''s square. Default: 0.95.'
                        exclusiveMaximum: true
                        minimum: 0
                        type: number
                        maximum: 1
                      weightDecay:
                        description: 'Decoupled weight decay, on matrices only. Default:
                          0.'
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        description: 'The norm that gradients are clipped to. Default:
                          1.'
                        exclusiveMinimum: true
                        type: number
                        minimum: 0
                    type: object
                type: object
              resumeFrom:
                description: A finished run of the same `model` to go on from. `steps`
                  then counts from that run's start.
                properties:
                  kind:
                    description: The resource's kind.
                    type: string
                    enum:
                    - GRPORun
                  name:
                    description: The resource's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  output:
                    type: string
                    description: Which output; by default, the kind's first.
                    pattern: ^checkpoint(-(step-)?[0-9]+)?$
                  digest:
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                    description: Pins one artifact, so that later edits to that resource
                      are not followed.
                required:
                - kind
                - name
                type: object
            required:
            - model
            - problems
            type: object
            x-kubernetes-validations:
            - message: optimizer.warmupSteps is more than steps
              rule: '!has(self.steps) || self.?optimizer.?warmupSteps.orValue(0) <=
                self.steps'
            - message: 'supervision: process needs reward.model'
              rule: self.?supervision.orValue('') != 'process' || self.?reward.?model.hasValue()
            - message: iterations need reward.model, which they train further
              rule: self.?iterations.orValue(0) == 0 || self.?reward.?model.hasValue()
          status:
            description: How far the resource has come.
            properties:
              phase:
                description: '`Waiting` is for another resource, and `Queued` for
                  somewhere to run.'
                enum:
                - Waiting
                - Queued
                - Running
                - Suspended
                - Succeeded
                - Failed
                type: string
              message:
                description: What it is doing, what it waits for, or why it failed.
                type: string
              observedGeneration:
                description: 'The `metadata.generation` that this describes. Default:
                  -1.'
                type: integer
              conditions:
                description: The phase, in the form that `kubectl wait`, Helm and
                  Flux read.
                type: array
                items:
                  properties:
                    type:
                      description: '`Ready` means finished, `Reconciling` under way,
                        and `Stalled` failed.'
                      enum:
                      - Ready
                      - Reconciling
                      - Stalled
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    reason:
                      description: The phase.
                      enum:
                      - Waiting
                      - Queued
                      - Running
                      - Suspended
                      - Succeeded
                      - Failed
                      type: string
                    message:
                      description: The status's message, on the condition that holds.
                      type: string
                    lastTransitionTime:
                      type: string
                      description: 'Cluster only: when `status` last changed.'
                  required:
                  - type
                  - status
                  - reason
                  type: object
              progress:
                properties:
                  step:
                    description: The units of work that are done.
                    type: integer
                  total:
                    description: The units of work in all.
                    type: integer
                  etaSeconds:
                    type: integer
                    description: The time left, at the pace so far.
                required:
                - step
                - total
                type: object
                description: Of the step that is running.
              outputs:
                description: What it has made, by name.
                type: object
                additionalProperties:
                  properties:
                    digest:
                      description: Names the artifact by its content. A reference
                        can pin it.
                      type: string
                    uri:
                      description: Its folder in the store.
                      type: string
                    version:
                      description: Counts this output's distinct artifacts, from 1.
                      type: integer
                  required:
                  - digest
                  - uri
                  - version
                  type: object
              metrics:
                description: The latest headline figures.
                type: object
                additionalProperties:
                  type: number
              warnings:
                description: What deserves a look, though the work goes on.
                type: array
                items:
                  type: string
              outdated:
                description: 'Whether the result is from before a fix that changes
                  results. Default: false.'
                type: boolean
            type: object
            default:
              observedGeneration: -1
