# Written by `make generate` from the schemas.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rewardfunctions.mathmill.dev
spec:
  group: mathmill.dev
  scope: Namespaced
  names:
    kind: RewardFunction
    plural: rewardfunctions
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
        description: 'Imports a Python function that scores outputs. Runs that use
          it execute it with no sandbox. Outputs: function.'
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
            description: Imports a Python function that scores outputs. Runs that
              use it execute it with no sandbox.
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
              source:
                description: The files to import.
                properties:
                  uri:
                    description: '`hf://`, `s3://`, `https://`, `pvc://` or, locally,
                      a path relative to the manifest. Globs work.'
                    maxLength: 8192
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must start with hf://, s3://, https:// or pvc://. `mathmill
                        push` uploads local files
                      rule: self.matches('^(?i)(hf|s3|https|pvc)://')
                    - message: must not hold credentials, because lineage records
                        it
                      rule: '!self.matches(''^(?i)(s3|https|pvc)://[^/?#]*@'')'
                  secretRef:
                    description: 'Cluster only: credentials for the source. Locally
                      they come from the usual variables.'
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - uri
                type: object
              function:
                description: 'The function''s name or, where several files have that
                  name, `module:function`. Default: "reward".'
                maxLength: 253
                pattern: ^([-A-Za-z0-9_.]+:)?[A-Za-z_][A-Za-z0-9_]*$
                type: string
            required:
            - source
            type: object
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
