from mathmill.api.base import Schema


class Isabelle(Schema):
    """How proofs are checked."""
