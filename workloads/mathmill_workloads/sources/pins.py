from mathmill.api.errors import InputError

SHA256 = "sha256:"
ETAG = "etag:"
COMMIT = "commit:"


def changed(label: str) -> InputError:
    return InputError(
        f"{label} has changed or gone since its source was listed. "
        "To import it as it is now, set spec.revision to a new value"
    )
