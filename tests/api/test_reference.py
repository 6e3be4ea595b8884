from pathlib import Path

from mathmill.api.reference import reference


def test_the_reference_page_is_current_and_describes_every_field():
    assert (Path(__file__).parents[2] / "docs" / "reference.md").read_text() == reference() + "\n"
    assert "None" not in reference()
