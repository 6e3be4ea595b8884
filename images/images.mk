# `make images`, and `make publish REGISTRY=host/path`.

IMAGES ?= operator workloads-cpu workloads-cuda
# Or podman, or buildah.
CONTAINER_TOOL ?= docker
# Replaces the Containerfile's base image.
BASE ?=
# Passed to the tool's build and push, and to `helm push`.
BUILD_FLAGS ?=
PUSH_FLAGS ?=
HELM_PUSH_FLAGS ?=
HELM ?= $(or $(wildcard .services/bin/helm),helm)
# It decides the CUDA image's torch.
VLLM_RELEASE := vllm==0.36.0

REQUIRED_REGISTRY = $(or $(REGISTRY),$(error Say where the images are published: REGISTRY=host/path))

ifneq ($(filter publish,$(MAKECMDGOALS)),)
REGISTRY := $(REQUIRED_REGISTRY)
endif

.PHONY: images publish cuda-constraints

images: $(IMAGES:%=image-%)

publish: $(IMAGES:%=push-%)
	rm -rf dist/chart
	mkdir -p dist/chart
	cp -RL charts/mathmill dist/chart/
	sed '/^images:/,/^[a-z]/s|^  registry: .*|  registry: "$(REGISTRY)"|' charts/mathmill/values.yaml \
		> dist/chart/mathmill/values.yaml
	grep -qF 'registry: "$(REGISTRY)"' dist/chart/mathmill/values.yaml
	$(HELM) package dist/chart/mathmill --version $(VERSION) --app-version $(VERSION) --destination dist/chart
	$(HELM) push $(HELM_PUSH_FLAGS) dist/chart/mathmill-$(VERSION).tgz oci://$(REGISTRY)/charts

image-%:
	BUILDAH_LAYERS=true $(CONTAINER_TOOL) build --file images/Containerfile --target $* \
		--tag mathmill/$*:$(VERSION) --build-arg VERSION=$(VERSION) $(BASE:%=--build-arg BASE=%) \
		$(TORCH_ARGUMENT) $(BUILD_FLAGS) .

image-workloads-cpu: TORCH_ARGUMENT = --build-arg 'TORCH=$(TORCH)'

push-%: image-%
	$(CONTAINER_TOOL) tag mathmill/$*:$(VERSION) $(REGISTRY)/$*:$(VERSION)
	$(CONTAINER_TOOL) push $(PUSH_FLAGS) $(REGISTRY)/$*:$(VERSION)

# It keeps the versions of constraints.txt where it can, and reads only metadata. Nothing but DeepSpeed may be
# built, and only in .venv, since a build's own environment can fetch a CUDA torch.
cuda-constraints: | .venv/.train
	rm -rf dist/requirements
	mkdir -p dist
	$(BIN)/python images/list_requirements.py dist/requirements
	cp constraints.txt dist/requirements/pins.txt
	echo '$(VLLM_RELEASE)' | $(UV) pip compile - $(patsubst %,dist/requirements/%.txt,train tracking vllm) \
		--python $(BIN)/python --python-version $(PYTHON_RELEASE) --python-platform x86_64-manylinux_2_36 \
		--only-binary :all: --no-binary deepspeed --no-build-isolation \
		--no-header --no-annotate --output-file dist/requirements/pins.txt
	{ echo '# All that the CUDA image installs, on x86-64. `make cuda-constraints` rewrites it.'; \
		cat dist/requirements/pins.txt; } > images/constraints-cuda.txt
