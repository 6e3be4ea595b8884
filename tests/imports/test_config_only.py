import pytest


@pytest.mark.parametrize("weights", [{}, {"model.safetensors": b"damaged, so it cannot have been read"}])
def test_only_the_config_and_tokenizer_are_imported(importer, steps, model_files, weights):
    del model_files["model.safetensors"]
    for name, content in (model_files | weights).items():
        importer.write(f"model/{name}", content)
    folder = steps.path(importer.model("model", configOnly=True), "model")
    assert {file.name for file in folder.glob("[!._]*")} == set(model_files)
    assert weights or "spec.configOnly: true" in importer.refusal(importer.model("model"))
